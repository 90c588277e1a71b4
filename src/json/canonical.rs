//! The sorted forms of JSON that other logs hash: RFC 8785, and what Python's encoder writes.

use super::{Node, Str};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Jcs,
    Python,
    /// With a space after each comma and colon.
    PythonSpaced,
}

/// Why a value has no canonical form.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unfit {
    #[error("it repeats the member `{0}`, so readers differ on what it says")]
    Repeated(String),
    #[error("it holds {0}, which RFC 8785 cannot represent")]
    Value(&'static str),
    #[error("it nests deeper than {} levels", crate::limits::MAX_NESTING)]
    TooDeep,
}

impl Node<'_> {
    /// Appends this value in `form`, leaving out its own members named in `without`.
    pub fn canonical(&self, form: Form, without: &[&str], out: &mut Vec<u8>) -> Result<(), Unfit> {
        let separate = |mark: u8, out: &mut Vec<u8>| {
            out.extend_from_slice(&[mark, b' '][..1 + usize::from(form == Form::PythonSpaced)])
        };
        match self {
            Self::Object(members) => {
                let mut sorted: Vec<_> = members.iter().collect();
                let is_plain = members.iter().all(|(name, _)| is_plain(name.0));
                let order = |one: Str<'_>, other: Str<'_>| match form {
                    _ if is_plain => one.0.cmp(other.0),
                    Form::Jcs => units(one).cmp(units(other)),
                    _ => code_points(one).cmp(code_points(other)),
                };
                sorted.sort_unstable_by(|one, other| order(one.0, other.0));
                if let Some(pair) = sorted.windows(2).find(|pair| order(pair[0].0, pair[1].0).is_eq()) {
                    return Err(Unfit::Repeated(pair[0].0.text().chars().take(60).collect()));
                }
                out.push(b'{');
                for (index, (name, value)) in sorted
                    .into_iter()
                    .filter(|(name, _)| without.is_empty() || !without.contains(&&*name.text()))
                    .enumerate()
                {
                    (index > 0).then(|| separate(b',', out));
                    string(*name, form, out)?;
                    separate(b':', out);
                    value.canonical(form, &[], out)?;
                }
                out.push(b'}');
            }
            Self::Array(items) => {
                out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    (index > 0).then(|| separate(b',', out));
                    item.canonical(form, &[], out)?;
                }
                out.push(b']');
            }
            Self::String(text) => string(*text, form, out)?,
            Self::Scalar(word @ ("true" | "false" | "null")) => out.extend_from_slice(word.as_bytes()),
            Self::Scalar(number) if form == Form::Jcs => out.extend_from_slice(jcs_number(number)?.as_bytes()),
            Self::Scalar("-0") => out.push(b'0'),
            Self::Scalar(number) if is_integer(number) => out.extend_from_slice(number.as_bytes()),
            Self::Scalar(number) => out.extend_from_slice(python_float(number.parse().unwrap_or(f64::NAN)).as_bytes()),
            Self::TooDeep => return Err(Unfit::TooDeep),
        }
        Ok(())
    }
}

fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & (byte < 0x7f) & (byte != b'\\'))
}

/// Whether each escape is the one that Python would choose, as in a log that it wrote.
fn is_as_python_writes(text: &str) -> bool {
    let mut rest = text.as_bytes();
    loop {
        rest = match rest {
            [] => return true,
            [b'\\', b'u', b'0', b'0', b'0'..=b'7', ..] => return false,
            [b'\\', b'u', after @ ..] if !after[..4].iter().any(u8::is_ascii_uppercase) => &after[4..],
            [b'\\', b'"' | b'\\' | b'b' | b't' | b'n' | b'f' | b'r', after @ ..] => after,
            [b'\\' | 0x7f.., ..] => return false,
            [_, after @ ..] => after,
        }
    }
}

fn is_integer(number: &str) -> bool {
    number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

/// A string's UTF-16 code units, which keeps lone surrogates.
fn units(text: Str<'_>) -> impl Iterator<Item = u16> {
    let mut raw = text.0.encode_utf16();
    std::iter::from_fn(move || match raw.next()? {
        0x5c => Some(match raw.next()? as u8 {
            b'b' => 8,
            b't' => 9,
            b'n' => 10,
            b'f' => 12,
            b'r' => 13,
            b'u' => raw
                .by_ref()
                .take(4)
                .fold(0, |unit, digit| unit << 4 | char::from(digit as u8).to_digit(16).unwrap_or(0) as u16),
            same => same.into(),
        }),
        unit => Some(unit),
    })
}

fn code_points(text: Str<'_>) -> impl Iterator<Item = u32> {
    char::decode_utf16(units(text))
        .map(|decoded| decoded.map_or_else(|lone| lone.unpaired_surrogate().into(), u32::from))
}

fn string(text: Str<'_>, form: Form, out: &mut Vec<u8>) -> Result<(), Unfit> {
    if is_plain(text.0) || (form != Form::Jcs && is_as_python_writes(text.0)) {
        [b"\"", text.0.as_bytes(), b"\""].iter().for_each(|part| out.extend_from_slice(part));
    } else if form == Form::Jcs {
        // serde_json escapes exactly what the RFC does.
        let decoded: Result<String, _> = char::decode_utf16(units(text)).collect();
        super::push_json(out, &decoded.map_err(|_| Unfit::Value("a lone surrogate"))?);
    } else {
        out.push(b'"');
        for unit in units(text) {
            match unit {
                0x22 | 0x5c => out.extend_from_slice(&[b'\\', unit as u8]),
                8..=10 | 12 | 13 => out.extend_from_slice(&[b'\\', b"btn.fr"[usize::from(unit) - 8]]),
                0x20..=0x7e => out.push(unit as u8),
                _ => [b"\\u", const_hex::const_encode::<2, false>(&unit.to_be_bytes()).as_bytes()]
                    .iter()
                    .for_each(|part| out.extend_from_slice(part)),
            }
        }
        out.push(b'"');
    }
    Ok(())
}

fn jcs_number(token: &str) -> Result<String, Unfit> {
    let value = token
        .parse::<f64>()
        .ok()
        .filter(|value| value.is_finite())
        .ok_or(Unfit::Value("a number that is not finite"))?;
    if is_integer(token) && token.len() > 15 && format!("{value:.0}") != token {
        return Err(Unfit::Value("an integer that a double cannot hold"));
    }
    Ok(ryu_js::Buffer::new().format_finite(value).to_owned())
}

/// The same digits as JavaScript's, laid out by Python's rules. Rust's own formatting breaks ties the other way.
fn python_float(value: f64) -> String {
    let (mut buffer, sign) = (ryu_js::Buffer::new(), if value.is_sign_negative() { "-" } else { "" });
    let written = buffer.format(value.abs());
    if !value.is_finite() {
        return format!("{sign}{written}");
    } else if value == 0.0 || (1e-4..1e16).contains(&value.abs()) {
        return format!("{sign}{written}{}", if written.contains('.') { "" } else { ".0" });
    }
    let (mantissa, power) =
        written.split_once('e').map_or((written, 0), |(mantissa, power)| (mantissa, power.parse().unwrap_or(0)));
    let all = mantissa.replace('.', "");
    let (point, zeros) = (mantissa.find('.').unwrap_or(mantissa.len()), all.len() - all.trim_start_matches('0').len());
    let (first, rest) = all.trim_matches('0').split_at(1);
    format!(
        "{sign}{first}{}{rest}e{:+03}",
        if rest.is_empty() { "" } else { "." },
        power + point as i32 - zeros as i32 - 1
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::anchor::merkle::tests::vector;

    #[test]
    fn pythons_form_of_a_text_does_not_depend_on_how_it_was_escaped() {
        let pieces = [
            "a", "u", "é", "\x7f", r"\n", r"\\", r#"\""#, r"\/", r"\u0041", r"\u000a", r"\u00e9", r"\u00E9", r"\ud83d",
        ];
        let python = |text: &str| {
            let mut out = Vec::new();
            string(Str(text), Form::Python, &mut out).map(|()| out).unwrap()
        };
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let spelt_out: String = units(Str(&text)).map(|unit| format!("\\u{unit:04X}")).collect();
            assert_eq!(python(&text), python(&spelt_out), "{text}");
        }
    }

    #[test]
    #[ignore = "needs CALLSEAL_VECTORS"]
    fn the_rfcs_own_cases_agree() {
        for name in ["arrays", "french", "structures", "unicode", "values", "weird"] {
            let (input, mut out) = (String::from_utf8(vector(&format!("jcs/input/{name}.json"))).unwrap(), Vec::new());
            Node::of(&input).canonical(Form::Jcs, &[], &mut out).unwrap();
            assert_eq!(out, vector(&format!("jcs/output/{name}.json")), "{name}");
        }
        for (bits, text) in
            String::from_utf8(vector("jcs/numbers.csv")).unwrap().lines().filter_map(|line| line.split_once(','))
        {
            assert_eq!(
                jcs_number(&format!("{:e}", f64::from_bits(u64::from_str_radix(bits, 16).unwrap()))).unwrap(),
                text
            );
        }
    }
}
