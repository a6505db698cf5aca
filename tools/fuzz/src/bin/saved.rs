//! Any text as saved JSON. Most changes keep the syntax, so that they get past the parser.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use remflow_core::Saved;
use remflow_fuzz::{CONTROL, exercise};
use serde_json::Value;

const ODD: &str = r#"[null, true, false, 0, 1, 2, 3, 7, -1, 0.5, 1e308, -1e308, 5e-324, 4294967295,
    18446744073709551615, "nan", "inf", "", "tie", "actor", "duration", "sender", "receiver",
    "active", "manual", "otp", "psABXY", "activeTie", "baseline", [], {}]"#;

fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(key, item)| pointers(item, format!("{at}/{key}"), found)),
        Value::Object(items) => {
            items.iter().for_each(|(key, item)| pointers(item, format!("{at}/{key}"), found))
        }
        _ => {}
    }
    found.push(at);
}

/// Replaces one value by an odd one or by another of the document, or shortens or extends a list.
fn mutated(data: &[u8], seed: u32) -> Option<Vec<u8>> {
    let (mut document, mut places): (Value, _) = (serde_json::from_slice(data).ok()?, Vec::new());
    pointers(&document, String::new(), &mut places);
    let (how, place, other) =
        (seed as usize % 8, (seed as usize >> 3) % places.len(), seed as usize >> 16);
    let odd: Vec<Value> = serde_json::from_str(ODD).ok()?;
    let new = if how < 4 {
        odd[other % odd.len()].clone()
    } else {
        document.pointer(&places[other % places.len()])?.clone()
    };
    match (how, document.pointer_mut(&places[place])?) {
        (7, _) => return None,
        (5, Value::Array(items)) => drop(items.pop()),
        (6, Value::Array(items)) => items.push(items.first()?.clone()),
        (_, value) => *value = new,
    }
    serde_json::to_vec(&document).ok()
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match mutated(&data[..size], seed).filter(|new| new.len() <= max_size) {
        Some(new) => {
            data[..new.len()].copy_from_slice(&new);
            new.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

fuzz_target!(|text: &str| {
    let Ok(saved) = Saved::from_json(text, &CONTROL) else { return };
    saved.statistics.iter().for_each(exercise);
    saved.fits.iter().for_each(|fit| drop((fit.to_string(), fit.model_p_value())));
    let again = saved.to_json(&CONTROL).expect("what was read can be written");
    assert!(Saved::from_json(&again, &CONTROL).expect("and read again").history == saved.history);
});
