//! From arithmetic on effects to the expression of a statistic.

use std::cell::RefCell;

use itertools::Itertools;

use super::Built;
use super::call::{AgeQuery, Call};
use super::context::{Context, Setup};
use crate::design::{Binary, Expr, Unary};
use crate::formula::Function::{self, *};
use crate::formula::{Expression, Scaling};
use crate::support::{Result, refuse};

pub(super) struct Algebra<'a> {
    cx: &'a Context<'a>,
    pub whole: &'a Expression,
    /// 1 on the rows on which all ages in the expression have an event.
    pub has_ages: Expr,
    /// The operands that have been built, so that each is followed once.
    built: RefCell<Vec<(Call, Expr)>>,
}

fn is_comparison(function: Function) -> bool {
    matches!(function, Less | AtMost | Greater | AtLeast | Equal | Unequal)
}

/// The comparison with its sides swapped.
fn mirrored(function: Function) -> Function {
    match function {
        Less => Greater,
        AtMost => AtLeast,
        Greater => Less,
        AtLeast => AtMost,
        other => other,
    }
}

fn not(indicator: Expr) -> Expr {
    Expr::constant(1.0) - indicator
}

impl<'a> Algebra<'a> {
    pub fn new(cx: &'a Context<'a>) -> Result<Self> {
        let whole = cx.call.expression.as_ref().expect("the call has been checked");
        let mut algebra =
            Self { cx, whole, has_ages: Expr::constant(1.0), built: RefCell::default() };
        for age in cx.call.operands.iter().filter(|it| it.effect.is_age) {
            algebra.has_ages =
                algebra.has_ages.clone() * algebra.of_age(age, AgeQuery::AtMost(f64::INFINITY))?;
        }
        Ok(algebra)
    }

    fn operand(&self, call: Call) -> Result<Expr> {
        if let Some((_, known)) = self.built.borrow().iter().find(|it| it.0 == call) {
            return Ok(known.clone());
        }
        let (cx, name) = (self.cx, call.effect.name);
        if call.effect.is_offset {
            refuse!("offset() must be a term of its own");
        }
        // Checking a function's argument and standardising read all rows, and not a sample.
        let reads_all = cx.call.scaling == Scaling::Standardised
            || self.whole.applies(|it| matches!(it, Log1p | Log | Sqrt | Power));
        let (built, notes) = cx
            .operands
            .build(&call, Setup { is_sampled: cx.setup.is_sampled && !reads_all, ..cx.setup })?;
        cx.notes.borrow_mut().append(notes);
        let Built::Shared(mut columns) = built else {
            refuse!("{name}() differs by type, so it cannot be in an expression")
        };
        if columns.len() != 1 {
            refuse!("{name}() has {} columns, but an expression takes one", columns.len());
        }
        let expr = columns.remove(0).1;
        self.built.borrow_mut().push((call, expr.clone()));
        Ok(expr)
    }

    fn of_age(&self, call: &Call, query: AgeQuery) -> Result<Expr> {
        if call.scaling != Scaling::None || call.transform.is_some() {
            refuse!("inside an expression, {}() takes no scaling or transform", call.effect.name);
        }
        self.operand(Call { age: Some(query), ..call.clone() })
    }

    /// The call, if the expression is an age and nothing else.
    fn as_age(&self, expression: &Expression) -> Option<&Call> {
        let &Expression::Operand(at) = expression else { return None };
        Some(&self.cx.call.operands[at]).filter(|call| call.effect.is_age)
    }

    pub fn value(&self, expression: &Expression) -> Result<Expr> {
        let (function, arguments) = match expression {
            &Expression::Number(number) => return Ok(Expr::constant(number)),
            _ if let Some(age) = self.as_age(expression) => {
                return self.of_age(age, AgeQuery::Value);
            }
            &Expression::Operand(at) => return self.operand(self.cx.call.operands[at].clone()),
            Expression::Apply(function, arguments) => (*function, arguments),
        };
        if let [a, b] = &arguments[..]
            && (is_comparison(function) || matches!(function, Min | Max))
        {
            for (own, other, function) in [(a, b, function), (b, a, mirrored(function))] {
                if let (Some(_), Some(bound)) = (self.as_age(own), number(other)) {
                    return self.compared(own, function, bound);
                }
            }
        }
        let values: Vec<_> = arguments.iter().map(|it| self.value(it)).try_collect()?;
        self.follow(function, arguments, &values)?;
        Ok(apply(function, self.within_domain(function, values)?))
    }

    /// `function` of an expression and a number. For an age, that changes at known times.
    pub fn compared(
        &self,
        expression: &Expression,
        function: Function,
        bound: f64,
    ) -> Result<Expr> {
        let Some(age) = self.as_age(expression) else {
            if bound.is_infinite() {
                return Ok(apply(function, vec![Expr::constant(0.0), Expr::constant(bound)]));
            }
            let values = vec![self.value(expression)?, Expr::constant(bound)];
            return self.follow(function, &[], &values).map(|()| apply(function, values));
        };
        let (at_most, below) = (
            || self.of_age(age, AgeQuery::AtMost(bound)),
            || self.of_age(age, AgeQuery::Below(bound)),
        );
        let either = |is_age: Expr| {
            Ok(is_age.clone() * self.value(expression)? + not(is_age) * Expr::constant(bound))
        };
        match function {
            AtMost => at_most(),
            Less => below(),
            Greater => at_most().map(not),
            AtLeast => below().map(not),
            Equal => Ok(at_most()? - below()?),
            Unequal => Ok(not(at_most()? - below()?)),
            Min => either(at_most()?),
            _ => either(not(at_most()?)),
        }
    }

    /// Tells the quadrature of exact time how `function` of these `values` moves between events.
    fn follow(&self, function: Function, arguments: &[Expression], values: &[Expr]) -> Result<()> {
        let (cx, drifts) = (self.cx, Vec::from_iter(values.iter().map(|it| it.reads().drift)));
        if !cx.is_integrated() || !drifts.contains(&true) {
            return Ok(());
        }
        let pole = match function {
            _ if is_comparison(function) || matches!(function, Abs | Min | Max) => refuse!(
                "decay, recency and ages cross a bound between events, at times that cannot be found in \
                 exact time; compare since() itself with a number, use a window, or pass ordinal=True"
            ),
            Add | Subtract | Negate => return Ok(()),
            Multiply if drifts != [true; 2] => return Ok(()),
            Divide if !drifts[1] => return Ok(()),
            Log => arguments.first(),
            Divide => arguments.last(),
            Power if values[1].may_be_negative() => arguments.first(),
            _ => None,
        };
        if cx.history().resolution() == 0.0 && pole.is_some_and(|it| self.at_age_zero(it).is(0.0)) {
            refuse!(
                "an age begins at 0, where this expression is infinite; add 1 to it, or use log1p()"
            );
        }
        cx.moves_nonlinearly();
        Ok(())
    }

    /// The value if all ages are 0 and all other effects are not.
    fn at_age_zero(&self, expression: &Expression) -> Expr {
        match expression {
            &Expression::Number(number) => Expr::constant(number),
            Expression::Operand(_) => Expr::constant(if self.as_age(expression).is_some() {
                0.0
            } else {
                std::f64::consts::E
            }),
            Expression::Apply(function, arguments) => {
                apply(*function, arguments.iter().map(|it| self.at_age_zero(it)).collect())
            }
        }
    }

    /// Refuses a row at risk on which `function` has no value. Other rows get a harmless argument,
    /// since sums over all pairs pass through them.
    fn within_domain(&self, function: Function, mut values: Vec<Expr>) -> Result<Vec<Expr>> {
        let (cx, argument) = (self.cx, values[0].clone());
        let is_whole = |power: &Expr| power.as_constant().is_some_and(|it| it.fract() == 0.0);
        let compared =
            |function, bound: f64| apply(function, vec![argument.clone(), Expr::constant(bound)]);
        let (outside, what) = match function {
            Log => (compared(AtMost, 0.0), "log() of 0 or less; use log1p(), or add a number"),
            _ if !argument.may_be_negative() => return Ok(values),
            Log1p => (compared(AtMost, -1.0), "log1p() of -1 or less"),
            Sqrt => (compared(Less, 0.0), "sqrt() of a negative number"),
            Power if !is_whole(&values[1]) => {
                (compared(Less, 0.0), "a power of a negative number that is not whole")
            }
            _ => return Ok(values),
        };
        if argument.reads().set {
            refuse!("some set may need {what}");
        }
        if !cx.is_forecast()
            && let Some(step) = cx.operands.first_step_with(
                cx.risk_sets,
                outside.clone() * self.has_ages.clone(),
                cx.setup.control,
            )?
        {
            let point = cx.risk_sets.point(step).min(cx.history().time_points() - 1);
            refuse!("at time {}, a row at risk needs {what}", cx.history().shown_moment(point));
        }
        if function != Log {
            values[0] = argument * not(outside);
        }
        Ok(values)
    }
}

/// The value of an expression without effects.
fn number(expression: &Expression) -> Option<f64> {
    match expression {
        &Expression::Number(number) => Some(number),
        Expression::Operand(_) => None,
        Expression::Apply(function, arguments) => {
            let values: Option<_> =
                arguments.iter().map(|it| number(it).map(Expr::constant)).collect();
            apply(*function, values?).as_constant()
        }
    }
}

fn apply(function: Function, values: Vec<Expr>) -> Expr {
    let (a, b) = (values[0].clone(), values[values.len() - 1].clone());
    match function {
        Less => a.combine(Binary::Less, b),
        Greater => b.combine(Binary::Less, a),
        AtMost => not(b.combine(Binary::Less, a)),
        AtLeast => not(a.combine(Binary::Less, b)),
        Equal => a.combine(Binary::Equal, b),
        Unequal => not(a.combine(Binary::Equal, b)),
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        Negate => Expr::constant(0.0) - a,
        Power => a.combine(Binary::Power, b),
        Log1p => a.map(Unary::Log1p),
        Log => a.map(Unary::Log),
        Sqrt => a.map(Unary::Sqrt),
        Exp => a.map(Unary::Exp),
        Abs => a.map(Unary::Abs),
        Min => a.combine(Binary::Min, b),
        Max => a.combine(Binary::Max, b),
    }
}
