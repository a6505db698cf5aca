//! The grammar of formulas. Nothing is ever evaluated as code.
//!
//! ```text
//! formula := ["~"] item {"+" item | "-" "1"}     item    := "1" | "0" | "-" "1" | crossed
//! crossed := product {"*" product}               product := factor {":" factor}
//! factor  := call | "(" crossed {"+" crossed} ")"
//! call    := effect ["(" [[name "="] value {"," [name "="] value}] ")"]
//! ```
//!
//! The first argument of `I` and its kin is arithmetic, which stays text until the call is checked.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::lexer::{Token, tokens};
use super::{Formula, Term, Value};
use crate::support::{Error, Result, limits, quoted};

/// Each product as sorted positions in the list of terms.
type Products = Vec<Vec<usize>>;

/// Repeats count once, so the limit on statistics alone does not bound the work of expanding.
const EXPANSION_BUDGET: usize = 100 * limits::STATISTICS;

/// Refuses a word that names no effect, before any later error in the text, and tells whether the
/// effect takes arithmetic.
pub(crate) type CheckEffect = fn(&str) -> Result<bool>;

pub(crate) fn parse(text: &str, check_effect: CheckEffect) -> Result<Formula> {
    let mut parser = Parser::new(text, check_effect)?;
    let (mut interactions, mut intercept) = (Vec::new(), None);
    parser.eat('~');
    loop {
        if parser.eat('-') {
            if parser.peek() != &Token::Number(1.0) {
                return Err(parser.expected("1 after '-', since only the baseline can be removed"));
            }
            intercept = Some(false);
            parser.next += 1;
        } else if let Token::Number(number @ (0.0 | 1.0)) = *parser.peek() {
            intercept = Some(number == 1.0 && intercept != Some(false));
            parser.next += 1;
        } else {
            interactions.extend(parser.crossed()?.into_iter().filter(|factors| factors.len() > 1));
        }
        match parser.peek() {
            Token::End => break,
            Token::Symbol('+') => parser.next += 1,
            Token::Symbol('-') => {}
            Token::Symbol('/' | '^') => {
                return Err(parser.expected("'+', since arithmetic on effects belongs inside I()"));
            }
            _ => return Err(parser.expected("'+' or the end of the formula")),
        }
    }
    Ok(Formula { terms: parser.terms, interactions: distinct(interactions)?, intercept })
}

fn distinct(products: Products) -> Result<Products> {
    let products: Products = products.into_iter().unique().collect();
    limits::check("the number of statistics", products.len(), limits::STATISTICS)?;
    Ok(products)
}

pub(super) struct Parser {
    check_effect: CheckEffect,
    characters: Vec<char>,
    pub tokens: Vec<(usize, Token)>,
    pub next: usize,
    depth: usize,
    expanded: usize,
    terms: Vec<Term>,
    positions: FxHashMap<String, usize>,
}

impl Parser {
    pub fn new(text: &str, check_effect: CheckEffect) -> Result<Self> {
        limits::check(
            "the length of the formula",
            text.chars().count(),
            limits::FORMULA_CHARACTERS,
        )?;
        let (next, depth, expanded, terms, positions) = Default::default();
        let (characters, tokens) = (text.chars().collect(), tokens(text)?);
        Ok(Self { check_effect, characters, tokens, next, depth, expanded, terms, positions })
    }

    pub fn peek(&self) -> &Token {
        &self.tokens[self.next].1
    }

    pub fn eat(&mut self, symbol: char) -> bool {
        let found = self.peek() == &Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    pub fn expected(&self, what: &str) -> Error {
        let (position, token) = &self.tokens[self.next];
        let found = match token {
            Token::Word(text) | Token::Text(text) => quoted(text),
            Token::Number(number) => number.to_string(),
            Token::Symbol(symbol) => format!("'{symbol}'"),
            Token::End => "the end".to_owned(),
        };
        Error::Syntax { position: *position, problem: format!("expected {what}, found {found}") }
    }

    /// Items up to the bracket `close`, whose opening bracket has been read.
    pub fn bracketed<T>(
        &mut self,
        separator: char,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.depth += 1;
        limits::check("the depth of brackets in the formula", self.depth, limits::BRACKET_DEPTH)?;
        let mut items = Vec::new();
        // Arguments may be absent or end in a comma; a sum may not.
        while !(separator == ',' && self.eat(close)) {
            items.push(item(self)?);
            if self.eat(close) {
                break;
            }
            if !self.eat(separator) {
                return Err(self.expected(&format!("'{separator}' or '{close}'")));
            }
        }
        self.depth -= 1;
        Ok(items)
    }

    fn crossed(&mut self) -> Result<Products> {
        let mut left = self.product()?;
        while self.eat('*') {
            let right = self.product()?;
            let both = self.multiply(&left, &right)?;
            left = distinct([left, right, both].concat())?;
        }
        Ok(left)
    }

    fn product(&mut self) -> Result<Products> {
        let mut left = self.factor()?;
        while self.eat(':') {
            let right = self.factor()?;
            left = distinct(self.multiply(&left, &right)?)?;
        }
        Ok(left)
    }

    fn multiply(&mut self, left: &Products, right: &Products) -> Result<Products> {
        self.expanded += left.len() * right.len();
        limits::check("the number of products in the formula", self.expanded, EXPANSION_BUDGET)?;
        let product = |(a, b): (&Vec<usize>, &Vec<usize>)| {
            limits::check(
                "the number of factors in a product",
                a.len() + b.len(),
                limits::FACTORS,
            )?;
            Ok(a.iter().merge(b).copied().collect())
        };
        left.iter().cartesian_product(right).map(product).collect()
    }

    fn factor(&mut self) -> Result<Products> {
        if self.eat('(') {
            return distinct(self.bracketed('+', ')', Self::crossed)?.concat());
        }
        let term = self.call()?;
        let position = *self.positions.entry(format!("{term:?}")).or_insert(self.terms.len());
        if position == self.terms.len() {
            self.terms.push(term);
            limits::check("the number of statistics", self.terms.len(), limits::STATISTICS)?;
        }
        Ok(vec![vec![position]])
    }

    pub fn call(&mut self) -> Result<Term> {
        let Token::Word(effect) = self.peek() else { return Err(self.expected("an effect")) };
        let mut is_arithmetic = (self.check_effect)(effect)?;
        let mut term = Term::new(effect);
        self.next += 1;
        if self.eat('(') {
            let argument = |parser: &mut Self| parser.argument(std::mem::take(&mut is_arithmetic));
            for (position, name, value) in self.bracketed(',', ')', argument)? {
                match name {
                    Some(name) => term.named.push((name, value)),
                    None if term.named.is_empty() => term.positional.push(value),
                    None => {
                        let problem = "an argument without a name follows one with a name".into();
                        return Err(Error::Syntax { position, problem });
                    }
                }
            }
        }
        Ok(term)
    }

    fn argument(&mut self, is_arithmetic: bool) -> Result<(usize, Option<String>, Value)> {
        let position = self.tokens[self.next].0;
        let name = match &self.tokens[self.next..] {
            [_, _, (_, Token::Symbol('=')), ..] if is_arithmetic => None,
            [(_, Token::Word(name)), (_, Token::Symbol('=')), ..] => Some(name.clone()),
            _ => None,
        };
        self.next += if name.is_some() { 2 } else { 0 };
        let is_bare = is_arithmetic
            && !matches!(self.peek(), Token::Text(_))
            && name.as_ref().is_none_or(|it| it == "expression");
        Ok((position, name, if is_bare { self.text_of_argument()? } else { self.value()? }))
    }

    /// The text up to the end of this argument.
    fn text_of_argument(&mut self) -> Result<Value> {
        let (start, mut depth) = (self.tokens[self.next].0, self.depth);
        loop {
            match self.peek() {
                Token::End => break,
                Token::Symbol(',' | ')' | ']') if depth == self.depth => break,
                Token::Symbol('(' | '[') => depth += 1,
                Token::Symbol(')' | ']') => depth -= 1,
                _ => {}
            }
            limits::check("the depth of brackets in the formula", depth, limits::BRACKET_DEPTH)?;
            self.next += 1;
        }
        let text = String::from_iter(&self.characters[start - 1..self.tokens[self.next].0 - 1]);
        Ok(Value::Text(text.trim_end().to_owned()))
    }

    fn value(&mut self) -> Result<Value> {
        // R writes a vector as c(7, 30).
        if matches!(&self.tokens[self.next..], [(_, Token::Word(c)), (_, Token::Symbol('(')), ..] if c == "c")
        {
            self.next += 1;
        }
        for (open, close) in [('(', ')'), ('[', ']')] {
            if self.eat(open) {
                return Ok(Value::List(self.bracketed(',', close, Self::value)?));
            }
        }
        let sign = if self.eat('-') { Some(-1.0) } else { self.eat('+').then_some(1.0) };
        let value = match self.peek() {
            Token::Number(number) => Value::Number(*number),
            Token::Text(text) => Value::Text(text.clone()),
            Token::Word(word) => match word.as_str() {
                "TRUE" | "True" => Value::Bool(true),
                "FALSE" | "False" => Value::Bool(false),
                "NULL" | "None" => Value::Null,
                "Inf" | "inf" => Value::Number(f64::INFINITY),
                _ => Value::Text(word.clone()),
            },
            _ => return Err(self.expected("a value")),
        };
        let value = match (sign, value) {
            (None, value) => value,
            (Some(sign), Value::Number(number)) => Value::Number(sign * number),
            (Some(_), _) => return Err(self.expected("a number")),
        };
        self.next += 1;
        Ok(value)
    }
}
