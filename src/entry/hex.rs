//! Fixed-size values that entries spell in lowercase hex.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// `N` bytes, written as lowercase hex.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Hex<const N: usize>(pub [u8; N]);

/// A BLAKE3 or SHA-256 digest.
pub type Hash = Hex<32>;
/// Names the key that an entry was sealed with.
pub type KeyId = Hex<8>;
/// A W3C trace id.
pub type TraceId = Hex<16>;
/// A W3C span id.
pub type SpanId = Hex<8>;

impl<const N: usize> Hex<N> {
    /// Bytes from the operating system, which stay unique across a fork.
    pub(crate) fn random() -> Self {
        let mut bytes = [0; N];
        getrandom::fill(&mut bytes).expect("the operating system provides random bytes");
        Self(bytes)
    }

    /// The `M` bytes from `start` on.
    pub(crate) fn part<const M: usize>(&self, start: usize) -> Hex<M> {
        Hex(std::array::from_fn(|index| self.0[start + index]))
    }

    /// Reads the one spelling that entries use.
    pub(crate) fn from_lowercase(digits: &[u8]) -> Option<Self> {
        // Every lowercase hex digit has bit 5 set, and no uppercase one has.
        let lowercase = digits.iter().fold(0x20, |bits, digit| bits & digit) != 0;
        (lowercase && digits.len() == 2 * N).then(|| const_hex::decode_to_array(digits).ok().map(Self))?
    }

    pub(crate) fn digits(&self) -> const_hex::Buffer<N> {
        let mut buffer = const_hex::Buffer::new();
        buffer.format(&self.0);
        buffer
    }
}

impl Hash {
    pub(crate) fn blake3(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl<const N: usize> Default for Hex<N> {
    fn default() -> Self {
        Self([0; N])
    }
}

impl<const N: usize> FromStr for Hex<N> {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        const_hex::decode_to_array(typed.trim()).map(Self).map_err(|_| format!("expected {} hex digits", 2 * N))
    }
}

impl<const N: usize> fmt::Display for Hex<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.digits().as_str())
    }
}

impl<const N: usize> fmt::Debug for Hex<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<const N: usize> Serialize for Hex<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.digits().as_str())
    }
}

impl<'de, const N: usize> Deserialize<'de> for Hex<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Digits<const N: usize>;
        impl<const N: usize> de::Visitor<'_> for Digits<N> {
            type Value = Hex<N>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{} lowercase hex digits", 2 * N)
            }

            fn visit_str<E: de::Error>(self, digits: &str) -> Result<Hex<N>, E> {
                Hex::from_lowercase(digits.as_bytes())
                    .ok_or_else(|| E::invalid_value(de::Unexpected::Other("text"), &self))
            }
        }
        deserializer.deserialize_str(Digits)
    }
}
