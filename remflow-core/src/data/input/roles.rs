//! Which column plays which role.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::support::{Error, Result, listed, quoted, refuse, unknown};

/// A role, and the names of its column in order of preference.
type ColumnRole = (&'static str, &'static str);

const SENDER: ColumnRole = ("sender", "sender actor1 source from src");
const RECEIVER: ColumnRole = ("receiver", "receiver actor2 target to recipient destination dst");
const RECEIVERS: ColumnRole =
    ("receiver", "receiver actor2 target to recipient destination dst receivers recipients");
const MEMBER: ColumnRole = ("actor", "actor participant member actors participants members");
const TYPE: ColumnRole = ("type", "type event_type");
const WEIGHT: ColumnRole = ("weight", "weight event_weight");
const NAME: ColumnRole = ("name", "name actor id actor_id");
const TIME: ColumnRole = ("time", "time start_time event_time timestamp datetime date");
const START: ColumnRole = ("time", "time start_time start event_time timestamp datetime date");
const END: ColumnRole = ("end", "end end_time");
const ENTER: ColumnRole = ("enter", "enter");
const EXIT: ColumnRole = ("exit", "exit");
const DATE: ColumnRole = ("date", "");
const DURATION: ColumnRole = ("duration", "duration");
const WHO_ENDED: ColumnRole = ("who_ended", "who_ended");
const SPELLS: [ColumnRole; 9] =
    [SENDER, RECEIVER, TYPE, START, DATE, WEIGHT, END, DURATION, WHO_ENDED];

/// The names of a sender and a receiver that go together. A sender takes the first that is present.
const PAIRS: &str = "sender/receiver sender/recipient actor1/actor2 source/target \
                     source/destination from/to src/dst src/destination";

/// The column that the caller has chosen for a role.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(untagged)]
pub enum ColumnChoice {
    /// By its header.
    Name(String),
    /// From 0, in a table without a header.
    Position(usize),
    /// No column has this role, whatever its name.
    Absent,
}

/// A column name without what matching ignores.
pub fn simplified(name: &str) -> String {
    let name = name.replace(|it: char| it.is_whitespace() || "_-\u{feff}".contains(it), "");
    name.trim_start_matches(['#', '%']).to_lowercase()
}

/// Finds a column that the user named. An exact match beats a loose one.
pub fn position_of(name: &str, header: &[String], source: &str) -> Result<usize> {
    let is_exact = header.iter().any(|cell| cell == name);
    let fits = |it: &String| if is_exact { it == name } else { simplified(it) == simplified(name) };
    let (name, all) = (quoted(name), listed(header));
    match header.iter().positions(fits).at_most_one() {
        Ok(Some(position)) => Ok(position),
        Ok(None) => refuse!("{source} has no column {name}; its columns are {all}"),
        Err(_) => refuse!(
            "{source} has more than one column called {name}: its header is {all}. Rename one, or \
             choose one with columns="
        ),
    }
}

/// The roles of a kind of table, and the columns that the caller has chosen for them.
#[derive(Debug, Clone)]
pub struct Roles {
    roles: &'static [ColumnRole],
    /// How many of the first roles must have a column.
    needed: usize,
    chosen: BTreeMap<String, ColumnChoice>,
}

impl Roles {
    /// `kind` is `events`, `spells` (events with ends), `messages` (with sets of receivers), `meetings`
    /// (with sets of members), `dyads`, `riskset`, `actors`, `stays`, `pauses`, `clock` or `plain`.
    pub fn new(kind: &str, chosen: BTreeMap<String, ColumnChoice>) -> Result<Self> {
        let (roles, needed): (&[ColumnRole], _) = match kind {
            "events" => (&[SENDER, RECEIVER, TYPE, TIME, DATE, WEIGHT], 2),
            "spells" => (&SPELLS, 2),
            "messages" => (&[SENDER, RECEIVERS, TYPE, TIME, DATE, WEIGHT], 2),
            "meetings" => (&[MEMBER, TYPE, TIME, DATE, WEIGHT], 1),
            "dyads" => (&[SENDER, RECEIVER, TYPE, ("time", "time"), DATE], 2),
            "riskset" => (&[SENDER, RECEIVER, TYPE, ENTER, EXIT], 2),
            "actors" => (&[NAME, ("time", "time"), DATE], 1),
            "stays" => (&[NAME, ENTER, EXIT], 1),
            "pauses" => (&[("start", "start start_time"), END], 2),
            "clock" => (&[TIME, DATE], 1),
            "plain" => (&[], 0),
            _ => refuse!("unknown kind of table {}", quoted(kind)),
        };
        let known = Vec::from_iter(roles.iter().map(|role| role.0));
        if let Some(role) = chosen.keys().find(|role| !known.contains(&role.as_str())) {
            return Err(unknown("role in columns=", role, &known));
        }
        let roles = Self { roles, needed, chosen };
        if roles.last_position().is_some()
            && roles.chosen.values().any(|it| matches!(it, ColumnChoice::Name(_)))
        {
            refuse!("columns= must hold either column names or positions from 0");
        }
        Ok(roles)
    }

    /// The roles that must have a column.
    pub fn needed(&self) -> impl Iterator<Item = &'static str> {
        self.roles[..self.needed].iter().map(|role| role.0)
    }

    /// The highest position among the chosen columns, if they are chosen by position.
    pub fn last_position(&self) -> Option<usize> {
        let position =
            |it: &ColumnChoice| if let ColumnChoice::Position(at) = it { Some(*at) } else { None };
        self.chosen.values().filter_map(position).max()
    }

    fn names(&self, role: &ColumnRole) -> Vec<&str> {
        match self.chosen.get(role.0) {
            Some(ColumnChoice::Name(name)) => vec![name],
            _ => role.1.split_whitespace().collect(),
        }
    }

    /// Whether a row names every needed column.
    pub fn is_header<'a>(&self, cells: impl Iterator<Item = &'a str>) -> bool {
        let keys = Vec::from_iter(cells.map(simplified));
        let is_named = |role| self.names(role).iter().any(|it| keys.contains(&simplified(it)));
        self.roles[..self.needed].iter().all(is_named)
    }

    /// A header for a table that has none.
    pub fn numbered(&self, width: usize) -> Vec<String> {
        let role = |at| self.chosen.iter().find(|it| *it.1 == ColumnChoice::Position(at));
        (0..width).map(|at| role(at).map_or_else(String::new, |it| it.0.clone())).collect()
    }

    /// The position of each role that has a column.
    pub fn assign(&self, header: &[String], source: &str) -> Result<BTreeMap<String, usize>> {
        let mut found = BTreeMap::new();
        for (role, choice) in &self.chosen {
            let at = match *choice {
                ColumnChoice::Name(ref name) => position_of(name, header, source)?,
                ColumnChoice::Position(at) if at < header.len() => at,
                ColumnChoice::Position(at) => refuse!(
                    "columns= asks for position {at}, but {source} has {} column(s), counted \
                     from 0",
                    header.len()
                ),
                ColumnChoice::Absent => continue,
            };
            found.insert(role.clone(), at);
        }
        if !found.values().all_unique() {
            refuse!("columns= gives one column two roles");
        }
        let (keys, taken) = (Vec::from_iter(header.iter().map(|it| simplified(it))), found.clone());
        let candidates = |role: &ColumnRole| match taken.get(role.0) {
            Some(&at) => vec![at],
            None if self.chosen.contains_key(role.0) => vec![],
            None => {
                let place = |name| keys.iter().position(|key| *key == simplified(name));
                let places = role.1.split_whitespace().filter_map(place);
                places.filter(|at| !taken.values().contains(at)).collect()
            }
        };
        let mut columns = Vec::from_iter(self.roles.iter().map(candidates));
        if columns[..self.needed].iter().any(Vec::is_empty) {
            return Err(self.no_header(source, &format!("its columns are {}", listed(header))));
        }
        if self.roles.first() == Some(&SENDER) && columns[0].len() + columns[1].len() > 2 {
            let place =
                |side: usize, name| columns[side].iter().copied().find(|&at| keys[at] == name);
            let pairs = PAIRS.split(' ').filter_map(|pair| pair.split_once('/'));
            let pairs = pairs.filter_map(|(one, other)| place(0, one).zip(place(1, other)));
            let Ok(pair) = pairs.unique_by(|pair| pair.0).exactly_one() else {
                let [senders, receivers] =
                    [0, 1].map(|side| listed(columns[side].iter().map(|&at| &header[at])));
                refuse!(
                    "in {source}, the sender could be {senders} and the receiver {receivers}; \
                     choose them with columns="
                );
            };
            (columns[0], columns[1]) = (vec![pair.0], vec![pair.1]);
        }
        for (role, own) in self.roles.iter().zip(columns) {
            if !own.is_empty() && !taken.contains_key(role.0) {
                // Refuses a name that two columns share.
                found.insert(role.0.into(), position_of(&keys[own[0]], &keys, source)?);
            }
        }
        Ok(found)
    }

    /// The error for a table without the needed columns. `seen` says what it has.
    pub fn no_header(&self, source: &str, seen: &str) -> Error {
        let column = |role: &ColumnRole| {
            let article = if role.0.starts_with(['a', 'e']) { "an" } else { "a" };
            format!("{article} {} column ({})", role.0, self.names(role).join(", "))
        };
        let wanted = self.roles[..self.needed].iter().map(column).join(" and ");
        let first = self.needed().next().unwrap_or("name");
        Error::Input(format!(
            "{source} needs {wanted}, but {seen}. Name each as in \
             columns={{\"{first}\": \"caller\"}}, or give positions from 0 if there is no header: \
             columns={{\"{first}\": 0, ...}}"
        ))
    }
}
