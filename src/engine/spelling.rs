//! One spelling for the names and numbers that tools write in several ways.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;

/// Floats hold every integer below this exactly.
const EXACT_INTEGERS: f64 = 1e15;

/// `42.0` as `42`, as tools that store integers in floats write them. `007.0` stays as it is.
#[inline]
pub fn without_zero_fraction(text: &[u8]) -> &[u8] {
    if !matches!(text, [_, .., b'.' | b'0', b'0']) {
        return text;
    }
    let zeros = text.iter().rev().take_while(|&&byte| byte == b'0').count();
    let Some(whole) = text[..text.len() - zeros].strip_suffix(b".") else { return text };
    match whole.strip_prefix(b"-").unwrap_or(whole) {
        zero @ b"0" => zero,
        digits @ [b'1'..=b'9', ..] if digits.iter().all(u8::is_ascii_digit) => whole,
        _ => text,
    }
}

/// In Unicode's form NFC, where `é` is one character and not two.
pub fn composed(text: &str) -> Cow<'_, str> {
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

/// The one value in what a numeric library has printed, such as `tensor([1], device='cuda:0')` or `np.str_('a')`.
pub fn unwrapped(text: &str) -> &str {
    let is_library = |name: &str| ["tensor", "array"].contains(&name) || name.starts_with("np.");
    let call = text.strip_suffix(')').and_then(|text| text.split_once('(')).filter(|(name, _)| is_library(name));
    let arguments = call.map_or(text, |(_, arguments)| arguments);
    let value = arguments.split_once('=').and_then(|(before, _)| before.rsplit_once(',')).filter(|_| call.is_some());
    let mut value = value.map_or(arguments, |(value, _)| value).trim();
    while let Some(inner) = value.strip_prefix('[').and_then(|value| value.strip_suffix(']')) {
        value = inner.trim();
    }
    let quoted = ['\'', '"'].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    match quoted {
        _ if value.len() == text.len() || value.contains(',') => text,
        Some(name) => name,
        None if value.parse::<f64>().is_ok() || ["True", "False"].contains(&value) => value,
        None => text,
    }
}

/// The integer that `1e+05` stands for. Without the exponent's sign it may be a code in hexadecimal.
pub fn from_exponent_form(text: &str) -> Option<i64> {
    let number: f64 = text.parse().ok().filter(|_| text.contains("e+") || text.contains("E+"))?;
    (number.fract() == 0.0 && number.abs() < EXACT_INTEGERS).then_some(number as i64)
}

/// A class without what printing it has added: `+1`, `1.`, `1.0e+00`, `[1]` and `tensor(1)` are all `1`.
pub fn bare_class(text: &str) -> Cow<'_, str> {
    let text = unwrapped(text);
    let signless = text.strip_prefix('+').filter(|rest| rest.parse::<f64>().is_ok()).unwrap_or(text);
    match from_exponent_form(signless).or_else(|| signless.strip_suffix('.')?.parse().ok()) {
        Some(number) => number.to_string().into(),
        None => String::from_utf8_lossy(without_zero_fraction(signless.as_bytes())),
    }
}
