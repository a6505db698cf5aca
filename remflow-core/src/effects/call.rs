//! A term whose arguments have been checked against its effect.

use std::str::FromStr;

use itertools::Itertools;

use super::library::{find, takes_expression};
use super::networks::{Network, Networks};
use super::{Effect, ParameterKind};
use crate::data::Process;
use crate::design::{ColumnFactor, Unary};
use crate::formula::{Expression, Family, Memory, Scaling, Term, Transform, TypeSplit, Value};
use crate::support::{Error, Result, Warning, WarningKind, refuse, unknown};

impl Transform {
    pub(crate) fn operation(self) -> Unary {
        match self {
            Self::Log1p => Unary::Log1p,
            Self::Sqrt => Unary::Sqrt,
            Self::Binary => Unary::Positive,
        }
    }
}

/// Two calls are equal when they ask for the same statistic, however they were written.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Call {
    pub effect: &'static Effect,
    pub scaling: Scaling,
    pub split: TypeSplit,
    pub transform: Option<Transform>,
    /// Its own memory, if any. Several intervals stand for a call with each.
    pub memories: Vec<Memory>,
    /// The arithmetic that it takes, and the effects in that.
    pub expression: Option<Expression>,
    pub operands: Vec<Call>,
    /// Whether each event weighs 1.
    pub(super) ignores_weights: bool,
    /// What an expression asks of an age: the age itself, or whether it is at most a length.
    pub(super) age: Option<AgeQuery>,
    /// The remaining arguments, in the order of the effect's parameters.
    pub(super) arguments: Vec<(&'static str, Value)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum AgeQuery {
    Value,
    AtMost(f64),
    Below(f64),
}

impl Term {
    /// Checks the arguments, as far as that is possible without a history, and gives the name of
    /// the term's column before any suffix for types.
    pub fn column_name(&self) -> Result<String> {
        Ok(Call::new(self, Some(1.0), &mut Vec::new())?.label())
    }
}

impl Call {
    /// `unit` is the clock's unit in seconds, if it has one.
    pub fn new(term: &Term, unit: Option<f64>, warnings: &mut Vec<Warning>) -> Result<Self> {
        let term = modernised(term, warnings)?;
        let effect = find(&term.effect)?;
        Self::bind(effect, &term, unit, warnings).map_err(|error| error.within(effect.name))
    }

    fn bind(
        effect: &'static Effect,
        term: &Term,
        unit: Option<f64>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let mut arguments = arguments(effect, term)?;
        let mut take = |name: &str| {
            arguments.extract_if(.., |(known, _)| *known == name).next().map(|(_, value)| value)
        };
        let scaling = chosen("scaling", take("scaling"))?.unwrap_or_default();
        let split = match take("consider_type") {
            Some(Value::Bool(true)) => TypeSplit::Separate,
            Some(Value::Bool(false)) => TypeSplit::Ignore,
            value => chosen("consider_type", value)?.unwrap_or_default(),
        };
        let transform = chosen("transform", take("transform"))?;
        let memories = match (take("memory"), take("memory_value")) {
            (Some(Value::Text(memory)), value) => {
                Memory::read_all(&memory, &value.unwrap_or(Value::Null), unit)?
            }
            (_, Some(_)) => refuse!("memory_value needs the effect's own memory="),
            _ => Vec::new(),
        };
        let (expression, operands) = match take("expression") {
            Some(Value::Text(text)) => {
                Expression::parse(&text, takes_expression).map(|it| (Some(it.0), it.1))?
            }
            _ if effect.family == Family::Algebra => {
                refuse!("needs an expression, such as inertia * otp")
            }
            _ => (None, Vec::new()),
        };
        let operands: Vec<_> =
            operands.iter().map(|it| Self::new(it, unit, warnings)).try_collect()?;
        let is_several = |it: &&Self| it.memories.len() > 1 || it.split != TypeSplit::Ignore;
        if let Some(operand) = operands.iter().find(is_several) {
            refuse!(
                "{}() has a column for each interval or type, but an expression takes one",
                operand.effect.name
            );
        }
        match scaling {
            Scaling::Standardised if effect.standardises => {}
            Scaling::Proportion if transform.is_some() => {
                refuse!("transform cannot be combined with scaling='prop'")
            }
            Scaling::Proportion if effect.proportion.is_some() => {}
            Scaling::None => {}
            _ => refuse!("scaling='{scaling}' does not apply to this effect"),
        }
        Ok(Self {
            effect,
            scaling,
            split,
            transform,
            memories,
            expression,
            operands,
            ignores_weights: false,
            age: None,
            arguments,
        })
    }

    /// Itself, and all calls in its expression.
    pub fn with_operands(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.operands.iter().flat_map(Self::with_operands)).collect()
    }

    /// Whether it reads events, and not only tables.
    pub fn reads_the_past(&self) -> bool {
        self.with_operands()
            .iter()
            .any(|it| !matches!(it.effect.family, Family::Covariate | Family::Algebra))
    }

    /// Its arguments under which a path is not the minimum of its legs, as advice.
    pub fn ways_without_minimum(&self) -> &'static str {
        match self.effect.parameters().iter().any(|it| it.name == "unique") {
            true => "combine='product' or unique=TRUE",
            false => "combine='product'",
        }
    }

    /// Whether its value is that of a whole set, and not one for each member.
    pub fn is_of_sets(&self) -> bool {
        self.with_operands().iter().any(|it| it.effect.is_of_sets || it.text("over").is_some())
    }

    /// The names in `network=`, with `None` for the modelled events.
    pub fn networks(&self) -> Vec<Option<&str>> {
        let values = match self.argument("network") {
            Some(Value::List(values)) => values.as_slice(),
            value => value.map_or(&[][..], std::slice::from_ref),
        };
        values
            .iter()
            .map(|it| if let Value::Text(name) = it { Some(name.as_str()) } else { None })
            .collect()
    }

    /// The same, which is the modelled events if it names none.
    pub fn pasts(&self) -> impl Iterator<Item = Option<&str>> {
        self.networks().into_iter().pad_using(1, |_| None)
    }

    /// Whether it sees only which ties are positive.
    pub(super) fn is_of_ties(&self) -> bool {
        self.effect.is_of_ties || self.flag("unique")
    }

    /// Whether the weight of a path is the product of those of its legs.
    pub(super) fn multiplies(&self) -> bool {
        self.text("combine") == Some("product")
    }

    /// Its memories of the network `name`: its own, or else the network's, or else the `shared` ones.
    pub fn memories_of<'a>(
        &'a self,
        name: Option<&str>,
        networks: &'a Networks,
        shared: &'a [Memory],
    ) -> &'a [Memory] {
        match name.and_then(|name| networks.get(name)) {
            _ if !self.memories.is_empty() => &self.memories,
            Some(Network { memories, .. }) if !memories.is_empty() => memories,
            Some(network) if !network.can_forget() => &[Memory::Full],
            _ => shared,
        }
    }

    pub fn argument(&self, name: &str) -> Option<&Value> {
        self.arguments.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.argument(name) == Some(&Value::Bool(true))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        match self.argument(name)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    fn data_parameters(&self) -> impl Iterator<Item = &'static str> + use<> {
        let parameters = self.effect.parameters().into_iter();
        parameters.filter(|it| it.kind == ParameterKind::Data).map(|it| it.name)
    }

    /// The parameter whose data it takes from the options, for want of its own.
    pub fn shared_data(&self) -> Option<&'static str> {
        let has_own = self.data_parameters().any(|name| self.argument(name).is_some());
        self.data_parameters().next().filter(|_| !has_own)
    }

    /// What the call is as a factor of a column. `shared` is the memory of a call without its own.
    pub fn factor(
        &self,
        variant: &str,
        shared: Memory,
        networks: &Networks,
        psi: f64,
        process: Option<Process>,
    ) -> ColumnFactor {
        let counts = self.effect.family == Family::Counts;
        let names = self.pasts().filter(|_| counts);
        let mut memories = names.map(|name| (self.memories_of(name, networks, &[shared])[0], name));
        let (memory, network) = memories.find(|it| it.0 != Memory::Full).unwrap_or_default();
        let is_name = |name: &str| matches!(name, "name" | "variableName");
        ColumnFactor {
            effect: self.effect.name,
            family: self.effect.family,
            scaling: self.scaling,
            transform: self.transform,
            memory,
            arguments: self.arguments.iter().filter(|it| !is_name(it.0)).cloned().collect(),
            variant: variant.to_owned(),
            shared_data: self.shared_data(),
            half_life: (memory == Memory::Estimated)
                .then(|| self.half_life_term(network, networks, process)),
            expression: self.expression.clone(),
            operands: self
                .operands
                .iter()
                .map(|it| it.factor("", shared, networks, psi, process))
                .collect(),
            psi: if counts { psi } else { 1.0 },
        }
    }

    /// The name of its half-life, if that is estimated. Calls with equal names share theirs.
    pub fn half_life_term(
        &self,
        network: Option<&str>,
        networks: &Networks,
        process: Option<Process>,
    ) -> String {
        match network.filter(|name| networks.get(*name).is_some_and(|it| !it.memories.is_empty())) {
            _ if !self.memories.is_empty() => self.label() + process.map_or("", Process::suffix),
            Some(network) => format!("({network})"),
            None => "(shared)".to_owned(),
        }
    }

    /// The column's name, without the suffixes of types.
    pub fn label(&self) -> String {
        if let Some(name) = self.text("name") {
            return name.to_owned();
        }
        let mut label = self.effect.name.to_owned();
        if let Some(expression) = &self.expression {
            label += &format!(
                "({})",
                expression.written(&Vec::from_iter(self.operands.iter().map(Self::label)))
            );
        }
        label.extend(
            self.text("variable")
                .or(self.text("variableName"))
                .map(|variable| format!("_{variable}")),
        );
        if let Some(Value::Number(order)) = self.argument("order") {
            label += &format!("_{order}");
        }
        label.extend(self.flag("own").then_some(".own"));
        label.extend(self.networks().into_iter().map(|it| format!(".{}", it.unwrap_or("events"))));
        label.extend(self.flag("unique").then_some(".unique"));
        let choices = ["combine", "direction", "unit"].into_iter().filter_map(|it| self.text(it));
        label.extend(choices.map(|choice| format!(".{choice}")));
        label.extend(self.transform.map(|transform| format!(".{transform}")));
        label.extend(self.memories.first().map(|memory| memory.suffix()));
        label.extend(self.text("over").map(|over| format!(".{over}")));
        label
    }
}

fn deprecated(old: &str, new: &str) -> Warning {
    Warning::new(WarningKind::Deprecated, format!("{old} is deprecated; write {new}"))
}

/// Rewrites the spellings that older scripts use for other effects.
fn modernised(term: &Term, warnings: &mut Vec<Warning>) -> Result<Term> {
    let effect = find(&term.effect)?;
    warnings.extend(effect.replacement.map(|new| deprecated(&format!("{}()", effect.name), new)));
    let is_bare = term.positional.is_empty() && term.named.is_empty();
    let degree = match effect.name {
        "spUnique" => {
            let positional = [&[Value::Bool(true)], term.positional.as_slice()].concat();
            return Ok(Term { effect: "sp".into(), positional, named: term.named.clone() });
        }
        "send" if is_bare => "outdegreeSender",
        "receive" if is_bare => "indegreeReceiver",
        "tie" | "dyad" if is_bare => {
            refuse!(
                "{}() needs a variable or a matrix; for past events write inertia()",
                effect.name
            )
        }
        _ => return Ok(term.clone()),
    };
    let message =
        format!("{}() without a variable stands for {degree}(); write that instead", effect.name);
    warnings.push(Warning::new(WarningKind::Misleading, message));
    Ok(Term::new(degree))
}

/// The given arguments and the defaults of flags, checked for type.
fn arguments(effect: &Effect, term: &Term) -> Result<Vec<(&'static str, Value)>> {
    let parameters = effect.parameters();
    let names: Vec<&str> = parameters.iter().map(|parameter| parameter.name).collect();
    let positional = parameters.iter().filter(|parameter| parameter.positional).count();
    if term.positional.len() > positional {
        refuse!(
            "takes at most {positional} arguments without names, not {}",
            term.positional.len()
        );
    }
    let mut given: Vec<Option<&Value>> =
        (0..names.len()).map(|at| term.positional.get(at)).collect();
    for (name, value) in &term.named {
        let at = names
            .iter()
            .position(|known| known == name)
            .ok_or_else(|| unknown("argument", name, &names))?;
        if given[at].replace(value).is_some() {
            refuse!("{name} is given twice");
        }
    }
    let mut arguments = Vec::new();
    for (parameter, value) in parameters.iter().zip(given) {
        let name = parameter.name;
        let value = match (parameter.kind, value) {
            (ParameterKind::Flag(default), None | Some(Value::Null)) => &Value::Bool(default),
            (_, None | Some(Value::Null)) => continue,
            (ParameterKind::OneOf([default, ..]), Some(Value::Text(text))) if text == default => {
                continue;
            }
            (
                ParameterKind::Choice(_) | ParameterKind::OneOf(_) | ParameterKind::Text,
                Some(Value::List(values)),
            ) => match values.as_slice() {
                [only] => only,
                _ => refuse!("{name} takes one value, not a list of {}", values.len()),
            },
            (_, Some(value)) => value,
        };
        match (parameter.kind, value) {
            (ParameterKind::Flag(_), Value::Bool(_))
            | (ParameterKind::Choice(_) | ParameterKind::Length, _) => {}
            (ParameterKind::Flag(_), _) => refuse!("{name} must be TRUE or FALSE"),
            (ParameterKind::OneOf(all), Value::Text(text)) if all.contains(&text.as_str()) => {}
            (ParameterKind::OneOf(all), Value::Text(text)) => return Err(unknown(name, text, all)),
            (ParameterKind::Networks, Value::List(names))
                if matches!(
                    names[..],
                    [Value::Text(_) | Value::Null, Value::Text(_) | Value::Null]
                ) => {}
            (ParameterKind::Networks, Value::List(_)) => {
                refuse!("{name} takes one name, or two such as c('friends', NULL)")
            }
            (ParameterKind::Number, Value::Number(_)) => {}
            (ParameterKind::Number, _) => refuse!("{name} must be a number"),
            (ParameterKind::Level, _) => {}
            (
                ParameterKind::Text | ParameterKind::Networks | ParameterKind::Expression,
                Value::Text(text),
            ) if !text.is_empty() => {}
            (
                ParameterKind::Text
                | ParameterKind::Networks
                | ParameterKind::Expression
                | ParameterKind::OneOf(_),
                _,
            ) => refuse!("{name} must be text that is not empty"),
            (ParameterKind::Data, Value::Covariates(_) | Value::List(_)) => {}
            (ParameterKind::Data, _) => refuse!(
                "{name} must be a table or matrix, which the text of a formula cannot hold; \
                 pass attr_actors= or attr_dyads= to remstats, or build the effect in code"
            ),
        }
        arguments.push((name, value.clone()));
    }
    Ok(arguments)
}

fn chosen<T: FromStr<Err = Error>>(option: &str, value: Option<Value>) -> Result<Option<T>> {
    match value {
        None => Ok(None),
        Some(Value::Text(text)) => text.parse().map(Some),
        Some(_) => refuse!("{option} must be text"),
    }
}
