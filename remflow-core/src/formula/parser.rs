//! The grammar of formulas. Nothing is ever evaluated as code.
//!
//! ```text
//! formula := ["~"] item {"+" item | "-" "1"}     item    := "1" | "0" | "-" "1" | crossed
//! crossed := product {"*" product}               product := factor {":" factor}
//! factor  := call | "(" crossed {"+" crossed} ")"
//! call    := effect ["(" [[name "="] value {"," [name "="] value}] ")"]
//! ```

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::lexer::{Token, tokens};
use super::{Formula, Term, Value};
use crate::support::{Error, Result, limits, quoted};

/// Each product as sorted positions in the list of terms.
type Products = Vec<Vec<usize>>;

/// Repeats count once, so the limit on statistics alone does not bound the work of expanding.
const EXPANSION_BUDGET: usize = 100 * limits::STATISTICS;

/// `check_effect` refuses a word that names no effect, before any later error in the text.
pub(crate) fn parse(text: &str, check_effect: fn(&str) -> Result<()>) -> Result<Formula> {
    limits::check("the length of the formula", text.chars().count(), limits::FORMULA_CHARACTERS)?;
    let mut parser =
        Parser { tokens: tokens(text)?, check_effect: Some(check_effect), ..Parser::default() };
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

#[derive(Default)]
struct Parser {
    check_effect: Option<fn(&str) -> Result<()>>,
    tokens: Vec<(usize, Token)>,
    next: usize,
    depth: usize,
    expanded: usize,
    terms: Vec<Term>,
    positions: FxHashMap<String, usize>,
}

impl Parser {
    fn peek(&self) -> &Token {
        &self.tokens[self.next].1
    }

    fn eat(&mut self, symbol: char) -> bool {
        let found = self.peek() == &Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    fn expected(&self, what: &str) -> Error {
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
    fn bracketed<T>(
        &mut self,
        separator: char,
        close: char,
        item: fn(&mut Self) -> Result<T>,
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

    fn call(&mut self) -> Result<Term> {
        let Token::Word(effect) = self.peek() else { return Err(self.expected("an effect")) };
        self.check_effect.map(|check| check(effect)).transpose()?;
        let mut term = Term::new(effect);
        self.next += 1;
        if self.eat('(') {
            for (position, name, value) in self.bracketed(',', ')', Self::argument)? {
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

    fn argument(&mut self) -> Result<(usize, Option<String>, Value)> {
        let position = self.tokens[self.next].0;
        let name = match &self.tokens[self.next..] {
            [(_, Token::Word(name)), (_, Token::Symbol('=')), ..] => Some(name.clone()),
            _ => None,
        };
        self.next += if name.is_some() { 2 } else { 0 };
        Ok((position, name, self.value()?))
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
                "Inf" => Value::Number(f64::INFINITY),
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
