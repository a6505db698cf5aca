//! Arithmetic on effects, as `I()`, `offset()` and `bins()` take it.
//!
//! ```text
//! comparison := sum [("<" | "<=" | ">" | ">=" | "==" | "!=") sum]
//! sum        := product {("+" | "-") product}       product := signed {("*" | "/") signed}
//! signed     := ["-"] atom [("^" | "**") signed]
//! atom       := number | "(" comparison ")" | function "(" comparison {"," comparison} ")" | call
//! ```

use itertools::Itertools;

use super::Term;
use super::lexer::Token;
use super::parser::{CheckEffect, Parser};
use crate::support::{Result, counted, limits, refuse};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Function {
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Unequal,
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Power,
    Log1p,
    Log,
    Sqrt,
    Exp,
    Abs,
    Min,
    Max,
}

use Function::*;

/// By rising precedence. A symbol that begins with another comes before it.
const OPERATORS: [&[(&str, Function)]; 4] = [
    &[("<=", AtMost), (">=", AtLeast), ("==", Equal), ("!=", Unequal), ("<", Less), (">", Greater)],
    &[("+", Add), ("-", Subtract)],
    &[("*", Multiply), ("/", Divide)],
    &[("^", Power), ("**", Power)],
];
const POWER: usize = 3;

/// Each with its number of arguments.
const NAMED: [(&str, Function, usize); 7] = [
    ("log1p", Log1p, 1),
    ("log", Log, 1),
    ("sqrt", Sqrt, 1),
    ("exp", Exp, 1),
    ("abs", Abs, 1),
    ("min", Min, 2),
    ("max", Max, 2),
];

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Expression {
    Number(f64),
    /// The position of an effect among the operands.
    Operand(usize),
    Apply(Function, Vec<Expression>),
}

impl Expression {
    /// The expression in `text`, and its distinct operands.
    pub fn parse(text: &str, check_effect: CheckEffect) -> Result<(Self, Vec<Term>)> {
        let (mut parser, mut operands) = (Parser::new(text, check_effect)?, Vec::new());
        let symbols = parser
            .tokens
            .iter()
            .filter(|it| matches!(it.1, Token::Symbol(symbol) if "+-*/^".contains(symbol)));
        limits::check(
            "the number of operations in an expression",
            symbols.count(),
            limits::OPERATIONS,
        )?;
        let expression = parser.chain(0, &mut operands)?;
        match parser.peek() {
            Token::End => Ok((expression, operands)),
            _ => Err(parser.expected("an operator or the end of the expression")),
        }
    }

    /// One spelling for each expression, with the names of its `operands`.
    pub fn written(&self, operands: &[String]) -> String {
        let (function, arguments) = match self {
            Self::Number(number) => return number.to_string(),
            Self::Operand(at) => return operands[*at].clone(),
            Self::Apply(function, arguments) => (function, arguments),
        };
        let within = |at: usize, least: usize| match arguments[at].precedence() >= least {
            true => arguments[at].written(operands),
            false => format!("({})", arguments[at].written(operands)),
        };
        match function.operator() {
            Some((POWER, _)) => format!("{}^{}", within(0, POWER + 1), within(1, POWER + 1)),
            Some((level, symbol)) => {
                format!("{} {symbol} {}", within(0, level.max(1)), within(1, level + 1))
            }
            None if *function == Negate => format!("-{}", within(0, POWER)),
            None => format!(
                "{}({})",
                function.name(),
                (0..arguments.len()).map(|at| within(at, 0)).join(", ")
            ),
        }
    }

    fn precedence(&self) -> usize {
        match self {
            Self::Apply(Negate, _) => POWER - 1,
            Self::Apply(function, _) => function.operator().map_or(POWER + 1, |it| it.0),
            _ => POWER + 1,
        }
    }

    /// Whether it applies a function for which `holds` is true.
    pub fn applies(&self, holds: fn(Function) -> bool) -> bool {
        matches!(self, Self::Apply(function, arguments) if holds(*function) || arguments.iter().any(|it| it.applies(holds)))
    }
}

impl Function {
    pub fn is_name(word: &str) -> bool {
        NAMED.iter().any(|it| it.0 == word)
    }

    /// Its precedence and its symbol.
    fn operator(self) -> Option<(usize, &'static str)> {
        let symbol = |level: usize| OPERATORS[level].iter().find(|it| it.1 == self);
        (0..OPERATORS.len()).find_map(|level| Some((level, symbol(level)?.0)))
    }

    pub fn name(self) -> &'static str {
        let named = NAMED.iter().find(|it| it.1 == self).map(|it| it.0);
        named.or(self.operator().map(|it| it.1)).unwrap_or("-")
    }
}

impl Parser {
    fn operator(&mut self, level: usize) -> Option<Function> {
        let is_next = |symbol: &str| {
            let mut tokens = self.tokens[self.next..].iter().map(|it| &it.1);
            symbol.chars().all(|it| tokens.next() == Some(&Token::Symbol(it)))
        };
        let &(symbol, function) = OPERATORS[level].iter().find(|it| is_next(it.0))?;
        self.next += symbol.len();
        Some(function)
    }

    /// Operands that are joined by the operators of one level of precedence.
    fn chain(&mut self, level: usize, operands: &mut Vec<Term>) -> Result<Expression> {
        if level == POWER {
            return self.signed(operands);
        }
        let mut left = self.chain(level + 1, operands)?;
        while let Some(function) = self.operator(level) {
            left = Expression::Apply(function, vec![left, self.chain(level + 1, operands)?]);
            if level == 0 && self.operator(level).is_some() {
                refuse!("comparisons cannot be chained; multiply them, as in (1 < x) * (x <= 5)");
            }
        }
        Ok(left)
    }

    fn signed(&mut self, operands: &mut Vec<Term>) -> Result<Expression> {
        if self.eat('-') {
            return Ok(Expression::Apply(Negate, vec![self.signed(operands)?]));
        }
        let base = self.atom(operands)?;
        match self.operator(POWER) {
            Some(power) => Ok(Expression::Apply(power, vec![base, self.signed(operands)?])),
            None => Ok(base),
        }
    }

    fn atom(&mut self, operands: &mut Vec<Term>) -> Result<Expression> {
        let named = match self.peek() {
            &Token::Number(number) => {
                self.next += 1;
                return Ok(Expression::Number(number));
            }
            Token::Symbol('(') => None,
            Token::Word(word) if let Some(named) = NAMED.iter().find(|it| it.0 == word) => {
                Some(named)
            }
            _ => {
                let term = self.call()?;
                let at = operands.iter().position(|it| *it == term).unwrap_or(operands.len());
                operands.extend((at == operands.len()).then_some(term));
                return Ok(Expression::Operand(at));
            }
        };
        self.next += usize::from(named.is_some());
        if !self.eat('(') {
            return Err(self.expected("'('"));
        }
        let mut arguments = self.bracketed(',', ')', |parser| parser.chain(0, operands))?;
        match named {
            None if arguments.len() == 1 => Ok(arguments.remove(0)),
            Some(&(_, function, count)) if arguments.len() == count => {
                Ok(Expression::Apply(function, arguments))
            }
            None => refuse!("brackets must hold one expression"),
            Some((name, _, count)) => {
                refuse!("{name}() takes {}, not {}", counted(*count, "argument"), arguments.len())
            }
        }
    }
}
