//! Dates and clock times in their common spellings.

use itertools::Itertools;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use rustc_hash::FxHashMap;

use super::numbers::{is_number, read_numbers};
use super::{Texts, Unreadable};
use crate::data::history::Times;
use crate::support::quoted;

/// The date with the day first and with the month first, and whether its year has two digits.
type Day = ([Option<Date>; 2], bool);

fn day(text: &str) -> Day {
    let mut words = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    let mut words = Vec::from_iter(words.by_ref().take(5));
    let is_weekday = |word| ["%a", "%A"].iter().any(|it| strtime::parse(it, word).is_ok());
    if words.len() == 4 && is_weekday(words[0]) {
        words.remove(0);
    }
    let (orders, year): ([&[&str]; 2], _) = match words[..] {
        [first, _, _] if first.len() == 4 && is_number(first) => {
            ([&["%Y %m %d", "%Y %b %d", "%Y %B %d"]; 2], "")
        }
        [first, second, year] if matches!(year.len(), 2 | 4) => (
            match is_number(first) && is_number(second) {
                true => [&["%d %m"], &["%m %d"]],
                false => [&["%d %b", "%d %B", "%b %d", "%B %d"]; 2],
            },
            if year.len() == 2 { " %y" } else { " %Y" },
        ),
        _ => return Day::default(),
    };
    let read = |format: &&str| Date::strptime(format!("{format}{year}"), words.join(" ")).ok();
    (orders.map(|formats| formats.iter().find_map(read)), year == " %y")
}

fn clock(text: &str) -> Option<(Time, Option<Offset>)> {
    let text = text.split('(').next()?.split_whitespace().join("").to_ascii_uppercase();
    let mut text = text.replace(',', ".").replace(".M.", "M");
    // The only zone names that the standard for mail defines.
    if let [.., zone, season @ (b'S' | b'D'), b'T'] = *text.as_bytes() {
        let hours = 5 + b"ECMP".iter().position(|&it| it == zone)? - usize::from(season == b'D');
        text.replace_range(text.len() - 3.., &format!("-0{hours}"));
    }
    let (time, zone) = text.split_at(text.find(['+', '-', 'Z', 'U', 'G']).unwrap_or(text.len()));
    let shift = ["UTC", "UT", "GMT", "Z"].iter().find_map(|name| zone.strip_prefix(name));
    let read = |format| strtime::parse(format, shift.unwrap_or(zone)).ok()?.offset();
    let offset = match shift {
        _ if zone.is_empty() => None,
        Some("") => Some(Offset::UTC),
        _ => Some(read("%z").or_else(|| read("%:::z"))?),
    };
    let formats = [["%H:%M", "%H:%M:%S%.f"], ["%I:%M%p", "%I:%M:%S%.f%p"]];
    let format =
        formats[usize::from(time.ends_with('M'))].get(time.matches(':').count().max(1) - 1);
    Some((Time::strptime(format?, time).ok()?, offset))
}

/// Whether `text` is a time of day without a date.
pub fn is_clock_time(text: &str) -> bool {
    clock(text).is_some()
}

/// Days repeat, so `days` keeps those that have been read.
fn parts<'a>(
    text: &'a str,
    days: &mut FxHashMap<&'a str, Day>,
) -> Option<(Day, (Time, Option<Offset>))> {
    let is_iso = text.bytes().take(4).all(|byte| byte.is_ascii_digit());
    if let Some(iso) = is_iso.then(|| Pieces::parse(text).ok()).flatten() {
        let clock = (iso.time().unwrap_or_default(), iso.to_numeric_offset());
        return Some((([Some(iso.date()); 2], false), clock));
    }
    let (date, time) = match text.find(':') {
        Some(colon) => text.split_at(text[..colon].rfind(char::is_whitespace)?),
        None => (text, "0:00"),
    };
    Some((*days.entry(date).or_insert_with(|| day(date)), clock(time)?))
}

/// Numbers if the first cell is one, and else date-times. Without `dayfirst`, a field above 12
/// settles the order of day and month for the whole column.
pub fn read_times(
    texts: &Texts,
    decimal: Option<char>,
    mut dayfirst: Option<bool>,
) -> Result<Times, Unreadable> {
    let filled = || texts.measurements().enumerate().filter_map(|(at, it)| Some((at, it?)));
    let Some((_, first)) = filled().next().filter(|it| !is_number(it.1)) else {
        return read_numbers(texts, decimal);
    };
    let (mut days, mut reason) = (FxHashMap::default(), String::new());
    let mut instants = [(); 2].map(|()| vec![None; texts.ends.len()]);
    let (mut has_zones, mut ambiguous, mut earliest, mut latest_short) = (None, None, 9999, (0, 0));
    for (index, text) in filled() {
        let refuse = |complaint: &str| Err(Unreadable::new(index, complaint));
        let Some(((dates, is_short), (time, offset))) = parts(text, &mut days) else {
            return refuse(if is_clock_time(text) { NO_DATE } else { UNKNOWN });
        };
        let Some(date) = dates[0].or(dates[1]).filter(|it| (1678..2262).contains(&it.year()))
        else {
            return refuse(UNKNOWN);
        };
        if *has_zones.get_or_insert(offset.is_some()) != offset.is_some() {
            let (own, first) = (if offset.is_some() { "an" } else { "no" }, quoted(first));
            return refuse(&format!(
                "has {own} offset from UTC, unlike {first}; give every time an offset, or none"
            ));
        }
        if dayfirst.is_none() && dates.contains(&None) {
            (dayfirst, reason) =
                (Some(dates[1].is_none()), format!(", which {} implies", quoted(text)));
        }
        if let Some(order) = dayfirst.filter(|&it| dates[usize::from(!it)].is_none()) {
            return refuse(&format!(
                "contradicts dayfirst={}{reason}",
                ["False", "True"][usize::from(order)]
            ));
        }
        ambiguous = ambiguous.or((dates[0] != dates[1]).then_some(index));
        earliest = date.year().min(earliest);
        latest_short = latest_short.max((date.year() * i16::from(is_short), index));
        for (all, date) in instants.iter_mut().zip(dates) {
            let instant =
                |it: Date| offset.unwrap_or(Offset::UTC).to_timestamp(it.to_datetime(time)).ok();
            all[index] = date.and_then(instant).map(|it| it.as_nanosecond() as i64);
        }
    }
    match ambiguous.filter(|_| dayfirst.is_none()) {
        Some(index) => Err(Unreadable::new(
            index,
            "may have the day or the month first; pass dayfirst=True or False",
        )),
        // 68 is read as 2068 and 69 as 1969, which would tear a history apart.
        None if latest_short.0 - earliest > 60 => Err(Unreadable::new(latest_short.1, CENTURY)),
        None => {
            Ok(Times::Instants(std::mem::take(&mut instants[usize::from(dayfirst == Some(false))])))
        }
    }
}

const UNKNOWN: &str = "is neither a number nor a date in the years 1678 to 2261; correct it, or \
                       describe it with time_format=";
const NO_DATE: &str = "is a clock time without a date; add a column called date, or pass a format \
                       such as time_format=\"%H:%M:%S\" if all events are on one day";
const CENTURY: &str = "has a two-digit year whose century is unclear; write years with four digits";
