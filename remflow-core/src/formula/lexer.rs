//! Cuts a formula into tokens.

use crate::support::{Error, Result, quoted};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    Word(String),
    Number(f64),
    Text(String),
    Symbol(char),
    End,
}

/// The tokens, each with the position of its first character, counted from 1.
pub(super) fn tokens(text: &str) -> Result<Vec<(usize, Token)>> {
    let characters: Vec<char> = text.chars().collect();
    let (mut tokens, mut at) = (Vec::new(), 0);
    while at < characters.len() {
        let rest = &characters[at..];
        let syntax = |problem| Error::Syntax { position: at + 1, problem };
        let (token, length) = match rest[0] {
            space if space.is_whitespace() => (None, 1),
            symbol if "~+-*/^<>!:()[],=".contains(symbol) => (Some(Token::Symbol(symbol)), 1),
            '\'' | '"' => {
                text_literal(rest).ok_or_else(|| syntax("this quote is never closed".into()))?
            }
            '0'..='9' | '.' => number(rest).map_err(syntax)?,
            letter if letter.is_alphabetic() || letter == '_' => word(rest),
            other => return Err(syntax(format!("unexpected {}", quoted(&other.to_string())))),
        };
        tokens.extend(token.map(|token| (at + 1, token)));
        at += length;
    }
    tokens.push((characters.len() + 1, Token::End));
    Ok(tokens)
}

/// A token, unless the text is to be skipped, and the number of characters read.
type Scanned = (Option<Token>, usize);

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

fn word(rest: &[char]) -> Scanned {
    let length = rest.iter().take_while(|&&character| is_word_character(character)).count();
    let word: String = rest[..length].iter().collect();
    if matches!(word.as_str(), "remflow" | "remstats") && rest[length..].starts_with(&[':', ':']) {
        return (None, length + 2);
    }
    (Some(Token::Word(word)), length)
}

fn number(rest: &[char]) -> std::result::Result<Scanned, String> {
    let continues = |pair: &&[char]| {
        is_word_character(pair[1]) || (matches!(pair[0], 'e' | 'E') && matches!(pair[1], '+' | '-'))
    };
    let length = 1 + rest.windows(2).take_while(continues).count();
    let text: String = rest[..length].iter().collect();
    match text.replace('_', "").parse() {
        Ok(number) => Ok((Some(Token::Number(number)), length)),
        Err(_) => Err(format!("{} is not a number; put text in quotes", quoted(&text))),
    }
}

fn text_literal(rest: &[char]) -> Option<Scanned> {
    let (mut text, mut at) = (String::new(), 1);
    loop {
        let (character, length) = match *rest.get(at)? {
            quote if quote == rest[0] => return Some((Some(Token::Text(text)), at + 1)),
            '\\' => escape(&rest[at..]).unwrap_or(('\\', 1)),
            character => (character, 1),
        };
        text.push(character);
        at += length;
    }
}

/// The escapes that Python's `repr` writes, and their length. Any other backslash is itself.
fn escape(rest: &[char]) -> Option<(char, usize)> {
    let digits = match *rest.get(1)? {
        plain @ ('\\' | '\'' | '"') => return Some((plain, 2)),
        'n' => return Some(('\n', 2)),
        'r' => return Some(('\r', 2)),
        't' => return Some(('\t', 2)),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let code = rest
        .get(2..2 + digits)?
        .iter()
        .try_fold(0, |code, digit| Some(16 * code + digit.to_digit(16)?))?;
    Some((char::from_u32(code)?, 2 + digits))
}
