//! A condition on one argument, such as "the amount is above 500".

use std::borrow::Cow;
use std::cmp::Ordering;

use regex::Regex;
use serde::Deserialize;
use smol_str::SmolStr;

use super::pattern::Wildcard;
use crate::json::Node;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ArgumentText {
    path: String,
    equals: Option<toml::Value>,
    glob: Option<String>,
    regex: Option<String>,
    above: Option<toml::Value>,
    at_least: Option<toml::Value>,
    below: Option<toml::Value>,
    at_most: Option<toml::Value>,
}

#[derive(Debug)]
pub(super) struct ArgumentTest {
    path: Vec<String>,
    equals: Option<Vec<String>>,
    glob: Option<Wildcard>,
    regex: Option<Regex>,
    bounds: Vec<(Decimal, &'static [Ordering])>,
}

impl ArgumentTest {
    pub fn compile(text: ArgumentText) -> Result<Self, String> {
        use Ordering::{Equal, Greater, Less};
        let limits: [(_, &[Ordering]); 4] = [
            (text.above, &[Greater]),
            (text.at_least, &[Greater, Equal]),
            (text.below, &[Less]),
            (text.at_most, &[Less, Equal]),
        ];
        let bound = |(limit, passes): (toml::Value, _)| {
            Ok((Decimal::parse(&scalar(&limit)?).ok_or("a bound must be a number")?, passes))
        };
        let equals = text.equals.map(|value| {
            value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice).iter().map(scalar).collect()
        });
        let regex = text.regex.map(|regex| Regex::new(&regex)).transpose();
        let separator = if text.path.starts_with('/') { '/' } else { '.' };
        Ok(Self {
            path: text.path.split(separator).filter(|step| !step.is_empty()).map(str::to_owned).collect(),
            equals: equals.transpose()?,
            glob: text.glob.as_deref().map(Wildcard::new),
            regex: regex.map_err(|error| {
                format!("its regex is not valid: {}", error.to_string().lines().last().unwrap_or_default())
            })?,
            bounds: limits
                .into_iter()
                .filter_map(|(limit, passes)| Some((limit?, passes)))
                .map(bound)
                .collect::<Result<_, String>>()?,
        })
    }

    /// To stop a call, one value that fits is enough. To let it through, there must be one and all must fit.
    pub fn holds(&self, arguments: &Node<'_>, to_allow: bool) -> bool {
        let (mut any, mut all) = (false, true);
        visit(arguments, &self.path, &mut |value| {
            let fits = self.fits(value, to_allow);
            (any, all) = (any || fits, all && fits);
        });
        any && (all || !to_allow)
    }

    fn fits(&self, value: &Node<'_>, to_allow: bool) -> bool {
        let Some(text) = value.text() else {
            return self.equals.is_none()
                && self.glob.is_none()
                && self.regex.is_none()
                && (self.bounds.is_empty() || !to_allow);
        };
        let number = (self.equals.is_some() || !self.bounds.is_empty()).then(|| Decimal::parse(&text)).flatten();
        let is_equal = |wanted: &String| *wanted == text || (number.is_some() && Decimal::parse(wanted) == number);
        // "$900" is no number here, but the tool may well take it for one.
        let in_bounds = |(limit, passes): &(Decimal, &[Ordering])| {
            number.as_ref().map_or(!to_allow && text != "null", |number| passes.contains(&number.compare(limit)))
        };
        self.equals.as_ref().is_none_or(|choices| choices.iter().any(is_equal))
            && self.glob.as_ref().is_none_or(|glob| glob.matches(&text))
            && self.regex.as_ref().is_none_or(|regex| regex.is_match(&text))
            && self.bounds.iter().all(in_bounds)
    }
}

fn scalar(value: &toml::Value) -> Result<String, String> {
    match value {
        toml::Value::String(text) => Ok(text.clone()),
        toml::Value::Integer(number) => Ok(number.to_string()),
        toml::Value::Float(number) => Ok(number.to_string()),
        toml::Value::Boolean(truth) => Ok(truth.to_string()),
        other => Err(format!("expected text, a number or a boolean, not a {}", other.type_str())),
    }
}

/// Calls `found` on each value at `path`. Arrays stand for their items, and a repeated member for both values.
fn visit(node: &Node<'_>, path: &[String], found: &mut dyn FnMut(&Node<'_>)) {
    match (node, path) {
        (Node::Array(items), [step, rest @ ..]) if step == "*" => {
            items.iter().for_each(|item| visit(item, rest, found))
        }
        (Node::Array(items), [step, rest @ ..]) if let Ok(index) = step.parse::<usize>() => {
            items.iter().skip(index).take(1).for_each(|item| visit(item, rest, found))
        }
        (Node::Array(items), _) => items.iter().for_each(|item| visit(item, path, found)),
        (Node::Object(members), [step, rest @ ..]) if step == "**" => {
            if !rest.is_empty() {
                visit(node, rest, found);
            }
            members.iter().for_each(|(_, value)| visit(value, path, found));
        }
        // Go's JSON reader, for one, ignores the case of names.
        (Node::Object(members), [step, rest @ ..]) => {
            members
                .iter()
                .filter(|(name, _)| step == "*" || name.text().eq_ignore_ascii_case(step))
                .for_each(|(_, value)| visit(value, rest, found));
        }
        (_, []) => found(node),
        (_, [step]) if step == "**" => found(node),
        _ => {}
    }
}

/// A number of any length, as `0.digits × 10^exponent`, so that no rounding moves it across a bound.
#[derive(Debug, PartialEq)]
struct Decimal {
    sign: i8,
    exponent: i64,
    digits: SmolStr,
}

impl Decimal {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all: Cow<'_, str> = if fraction.is_empty() { whole.into() } else { [whole, fraction].concat().into() };
        (!all.is_empty() && all.bytes().all(|digit| digit.is_ascii_digit())).then_some(())?;
        let (significant, exponent) = (all.trim_start_matches('0'), i64::from(exponent.parse::<i32>().ok()?));
        if significant.is_empty() {
            return Some(Self { sign: 0, exponent: 0, digits: SmolStr::default() });
        }
        let exponent = exponent + significant.len() as i64 - fraction.len() as i64;
        Some(Self {
            sign: if text.starts_with('-') { -1 } else { 1 },
            exponent,
            digits: significant.trim_end_matches('0').into(),
        })
    }

    fn compare(&self, other: &Self) -> Ordering {
        let size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }
}
