//! A term whose arguments have been checked against its effect.

use std::str::FromStr;

use super::library::find;
use super::{Effect, ParameterKind};
use crate::data::Process;
use crate::design::{ColumnFactor, Unary};
use crate::formula::{Family, Memory, Scaling, Term, Transform, TypeSplit, Value};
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
    pub memory: Option<Memory>,
    /// The remaining arguments, in the order of the effect's parameters.
    arguments: Vec<(&'static str, Value)>,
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
        Self::bind(effect, &term, unit).map_err(|error| error.within(effect.name))
    }

    fn bind(effect: &'static Effect, term: &Term, unit: Option<f64>) -> Result<Self> {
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
        let memory = match (take("memory"), take("memory_value")) {
            (Some(Value::Text(memory)), value) => {
                Some(Memory::read(&memory, &value.unwrap_or(Value::Null), unit)?)
            }
            (_, Some(_)) => refuse!("memory_value needs the effect's own memory="),
            _ => None,
        };
        match scaling {
            Scaling::Standardised if effect.standardises => {}
            Scaling::Proportion if transform.is_some() => {
                refuse!("transform cannot be combined with scaling='prop'")
            }
            Scaling::Proportion if effect.proportion.is_some() => {}
            Scaling::None => {}
            _ => refuse!("scaling='{scaling}' does not apply to this effect"),
        }
        Ok(Self { effect, scaling, split, transform, memory, arguments })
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
        psi: f64,
        process: Option<Process>,
    ) -> ColumnFactor {
        let counts = self.effect.family == Family::Counts;
        let memory = if counts { self.memory.unwrap_or(shared) } else { Memory::Full };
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
            half_life: (memory == Memory::Estimated).then(|| self.half_life_term(process)),
            psi: if counts { psi } else { 1.0 },
        }
    }

    /// The name of its half-life, if that is estimated. Calls with equal names share theirs.
    pub fn half_life_term(&self, process: Option<Process>) -> String {
        let suffix = process.map_or("", Process::suffix);
        self.memory.map_or("(shared)".to_owned(), |_| self.label() + suffix)
    }

    /// The column's name, without the suffixes of types.
    pub fn label(&self) -> String {
        if let Some(name) = self.text("name") {
            return name.to_owned();
        }
        let mut label = self.effect.name.to_owned();
        label.extend(
            self.text("variable")
                .or(self.text("variableName"))
                .map(|variable| format!("_{variable}")),
        );
        label.extend(self.flag("unique").then_some(".unique"));
        label.extend(self.transform.map(|transform| format!(".{transform}")));
        label.extend(self.memory.map(Memory::suffix));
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
            (ParameterKind::Choice(_) | ParameterKind::Text, Some(Value::List(values))) => {
                match values.as_slice() {
                    [only] => only,
                    _ => refuse!("{name} takes one value, not a list of {}", values.len()),
                }
            }
            (_, Some(value)) => value,
        };
        match (parameter.kind, value) {
            (ParameterKind::Flag(_), Value::Bool(_))
            | (ParameterKind::Choice(_) | ParameterKind::Length, _) => {}
            (ParameterKind::Flag(_), _) => refuse!("{name} must be TRUE or FALSE"),
            (ParameterKind::Text, Value::Text(text)) if !text.is_empty() => {}
            (ParameterKind::Text, _) => refuse!("{name} must be text that is not empty"),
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
