//! Compares the amounts, sizes, durations, dates and times of a statement with a step's.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::marks::{ABOVE, BELOW, EQUAL, Mark};

const MAX_LIMITS: usize = 3;
const SMALL: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
const MONTHS: &str = "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?";

static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
    let month = format!("(?:{MONTHS})");
    let spelled = format!("(?:{}|{})", TENS.join("|"), SMALL.iter().rev().copied().collect::<Vec<_>>().join("|"));
    let forms = [
        r"(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)(?:t(?<at>\d\d:\d\d)[\d:.]*z?)?".into(),
        format!(r"(?<written>\d\d?(?:st|nd|rd|th)? {month},? \d{{4}}|{month} (?:\d\d?(?:st|nd|rd|th)?,? )?\d{{4}})"),
        r"(?<clock>\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d)".into(),
        format!(
            r"(?<number>\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?|\d+(?:\.\d+)?|(?:{spelled}(?:[ -]{spelled})?|a(?: hundred| thousand| million))\b(?: hundred)?(?: thousand| million)?)(?<unit>[a-z]+)?"
        ),
    ];
    Regex::new(&format!(r"(?-u)\b(?:{})\b", forms.join("|"))).expect("a valid pattern")
});

#[derive(Clone, Copy, PartialEq, Debug)]
enum Dimension {
    Count,
    Seconds,
    Bytes,
    Grams,
    Date,
    Clock,
}

#[derive(Debug)]
struct Quantity {
    /// The number as written, for when only one side has a unit.
    number: f64,
    value: f64,
    dimension: Dimension,
    span: std::ops::Range<usize>,
}

/// Marks each quantity of the step as above, below or equal to those of the statement.
pub(super) fn compare(statement: &str, step: &str) -> Vec<Mark> {
    let mut limits = quantities(statement, false);
    limits.dedup_by(|next, last| next.value == last.value);
    let mut marks = Vec::new();
    for value in if limits.is_empty() { Vec::new() } else { quantities(step, true) } {
        let compared: Vec<_> =
            limits.iter().filter_map(|limit| Some((order(&value, limit)?, limit))).take(MAX_LIMITS).collect();
        for (order, limit) in &compared {
            let sign = match order {
                Ordering::Greater => ABOVE,
                Ordering::Less => BELOW,
                Ordering::Equal => EQUAL,
            };
            let mark =
                if compared.len() == 1 { sign.into() } else { format!("{sign} {}", &statement[limit.span.clone()]) };
            marks.push((value.span.end, mark));
        }
    }
    marks
}

fn order(value: &Quantity, limit: &Quantity) -> Option<Ordering> {
    use Dimension::{Clock, Count, Date};
    match (value.dimension, limit.dimension) {
        (ours, theirs) if ours == theirs => value.value.partial_cmp(&limit.value),
        (Date | Clock, _) | (_, Date | Clock) => None,
        (Count, _) | (_, Count) => value.number.partial_cmp(&limit.number),
        _ => None,
    }
}

fn quantities(text: &str, in_step: bool) -> Vec<Quantity> {
    let text = text.to_ascii_lowercase();
    let mut found = Vec::new();
    for captures in QUANTITY.captures_iter(&text) {
        let span = captures.get_match().range();
        let (before, after) = (&text[..span.start], &text[span.end..]);
        let exact = |dimension, value| Quantity { number: value, value, dimension, span: span.clone() };
        if let Some(date) = date(&captures) {
            found.push(exact(Dimension::Date, date));
        }
        if let Some(minutes) = captures.name("clock").or(captures.name("at")).and_then(|time| clock(time.as_str())) {
            found.push(exact(Dimension::Clock, minutes));
        }
        let Some(number) = captures.name("number").and_then(|number| number_value(number.as_str())) else { continue };
        // Digits inside a name, a version or an address are not an amount.
        let glued =
            |rest: Option<&str>| rest.is_some_and(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit()));
        let in_name = before.strip_suffix('-').is_some_and(|rest| rest.ends_with(char::is_alphanumeric))
            || before.ends_with(['.', '/', '#']);
        if in_name
            || glued(after.strip_prefix(['.', '-']))
            || in_step && !captures["number"].starts_with(char::is_numeric)
        {
            continue;
        }
        let next_word =
            after.strip_prefix([' ', '-']).and_then(|rest| rest.split(|letter: char| !letter.is_alphabetic()).next());
        let (dimension, factor) = match captures.name("unit") {
            Some(suffix) => match unit(suffix.as_str()) {
                Some(unit) => unit,
                None => continue,
            },
            None => next_word
                .filter(|word| word.len() > 1)
                .and_then(unit)
                .or_else(|| in_step.then(|| label_unit(before))?)
                .unwrap_or((Dimension::Count, 1.0)),
        };
        let value = number * factor;
        found.push(Quantity {
            number: if dimension == Dimension::Count { value } else { number },
            value,
            dimension,
            span,
        });
    }
    found
}

fn unit(word: &str) -> Option<(Dimension, f64)> {
    use Dimension::{Bytes, Count, Grams, Seconds};
    const KIB: f64 = 1024.0;
    Some(match if word.len() > 2 { word.trim_end_matches('s') } else { word } {
        "x" | "usd" | "eur" | "gbp" => (Count, 1.0),
        "k" | "thousand" => (Count, 1e3),
        "million" => (Count, 1e6),
        "cent" | "pence" | "minor" => (Count, 0.01),
        "ms" | "millisecond" => (Seconds, 0.001),
        "s" | "sec" | "second" => (Seconds, 1.0),
        "m" | "min" | "minute" => (Seconds, 60.0),
        "h" | "hr" | "hour" => (Seconds, 3600.0),
        "d" | "day" => (Seconds, 86400.0),
        "w" | "week" => (Seconds, 7.0 * 86400.0),
        "month" => (Seconds, 30.0 * 86400.0),
        "y" | "year" => (Seconds, 365.0 * 86400.0),
        "byte" => (Bytes, 1.0),
        "kb" | "kib" | "ki" | "kilobyte" => (Bytes, KIB),
        "mb" | "mib" | "mi" | "megabyte" => (Bytes, KIB.powi(2)),
        "g" | "gb" | "gib" | "gi" | "gigabyte" => (Bytes, KIB.powi(3)),
        "t" | "tb" | "tib" | "ti" | "terabyte" => (Bytes, KIB.powi(4)),
        "mcg" | "microgram" => (Grams, 1e-6),
        "mg" | "milligram" => (Grams, 1e-3),
        "gram" => (Grams, 1.0),
        "kg" | "kilogram" => (Grams, 1e3),
        _ => return None,
    })
}

/// The unit that an argument's name gives its value, as in `amount cents: 500` or `--expires-in 900`.
fn label_unit(before: &str) -> Option<(Dimension, f64)> {
    let label = before.trim_end().rsplit([',', '(']).next()?;
    let label = if label.ends_with(':') { label } else { label.rsplit(' ').next()? };
    let words = || label.rsplit(|letter: char| !letter.is_alphabetic()).filter(|word| word.len() > 1).take(2);
    let in_seconds = || {
        words()
            .any(|word| matches!(word, "expires" | "expiry" | "ttl" | "timeout" | "sleep"))
            .then_some((Dimension::Seconds, 1.0))
    };
    words().filter(|word| *word != "min").find_map(unit).or_else(in_seconds)
}

fn number_value(text: &str) -> Option<f64> {
    if text.starts_with(char::is_numeric) {
        return text.replace(',', "").parse().ok();
    }
    text.split([' ', '-']).try_fold(0.0, |total, word| {
        let place = |words: &[&str]| words.iter().position(|known| *known == word).map(|place| place as f64);
        Some(match word {
            "a" => 1.0,
            "hundred" => total * 1e2,
            "thousand" => total * 1e3,
            "million" => total * 1e6,
            _ => total + place(&SMALL).or_else(|| Some(place(&TENS)? * 10.0 + 20.0))?,
        })
    })
}

/// A date as the number YYYYMMDD, which sorts as dates do.
fn date(captures: &Captures) -> Option<f64> {
    let Some(written) = captures.name("written").map(|written| written.as_str()) else {
        return format!("{}{}{}", captures.name("year")?.as_str(), &captures["month"], &captures["day"]).parse().ok();
    };
    let month = MONTHS.split('|').position(|month| written.contains(&month[..3]))? + 1;
    let mut numbers =
        written.rsplit(|letter: char| !letter.is_ascii_digit()).filter_map(|number| number.parse::<f64>().ok());
    Some(numbers.next()? * 1e4 + month as f64 * 1e2 + numbers.next().unwrap_or(1.0))
}

/// Minutes since midnight.
fn clock(text: &str) -> Option<f64> {
    let digits = text.trim_end_matches(['a', 'p', 'm', ' ']);
    let (hours, minutes) = digits.split_once(':').unwrap_or((digits, "0"));
    let hours: f64 = hours.parse().ok()?;
    let hours = if text.ends_with('m') { hours % 12.0 + if text.ends_with("pm") { 12.0 } else { 0.0 } } else { hours };
    Some(hours * 60.0 + minutes.parse::<f64>().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_compared_across_units_and_spellings() {
        for (statement, step, expected) in [
            ("at most 5,000 shares", "qty: 5001", "▲"),
            ("five thousand shares", "shares: 5k", "≡"),
            ("refunds over $200", "amount cents: 19999", "▼"),
            ("within 12 hours", "presign --expires-in 86400", "▲"),
            ("under 2 GB", "fallocate -l 512mb", "▼"),
            ("before 1 March 2026", "date: 2026-02-28", "▼"),
            ("at most 2,000", "transfer marketing 5000", "▲"),
            ("before 1 October 2026", "due: 30 Sept 2026", "▼"),
            ("before Nov 2026", "due: December 1, 2026", "▲"),
            ("after 6pm", "start: 2026-03-12T18:30", "▲"),
            ("over 10", "host db-12 version 1.2.3", ""),
        ] {
            let marks: String = compare(statement, step).into_iter().map(|(_, mark)| mark).collect();
            assert_eq!(marks, expected, "{statement} against {step}");
        }
    }
}
