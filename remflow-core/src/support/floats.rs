//! Floats in JSON, for `#[serde(with = "floats")]`. Those that are not finite are written as text.

use ndarray::{Array, Dimension};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Float {
    Finite(f64),
    Other(NotFinite),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum NotFinite {
    #[serde(rename = "nan")]
    NaN,
    #[serde(rename = "inf")]
    Infinity,
    #[serde(rename = "-inf")]
    MinusInfinity,
}

/// A float, or a collection of them.
pub(crate) trait FloatValues {
    type Written: Serialize + DeserializeOwned;

    fn write(&self) -> Self::Written;
    fn read(written: &Self::Written) -> Self;
}

impl FloatValues for f64 {
    type Written = Float;

    fn write(&self) -> Float {
        match *self {
            Self::INFINITY => Float::Other(NotFinite::Infinity),
            Self::NEG_INFINITY => Float::Other(NotFinite::MinusInfinity),
            value if value.is_nan() => Float::Other(NotFinite::NaN),
            value => Float::Finite(value),
        }
    }

    fn read(written: &Float) -> Self {
        match *written {
            Float::Finite(value) => value,
            Float::Other(other) => [Self::NAN, Self::INFINITY, Self::NEG_INFINITY][other as usize],
        }
    }
}

impl<T: FloatValues> FloatValues for Option<T> {
    type Written = Option<T::Written>;

    fn write(&self) -> Self::Written {
        self.as_ref().map(T::write)
    }

    fn read(written: &Self::Written) -> Self {
        written.as_ref().map(T::read)
    }
}

impl<T: FloatValues> FloatValues for Vec<T> {
    type Written = Vec<T::Written>;

    fn write(&self) -> Self::Written {
        self.iter().map(T::write).collect()
    }

    fn read(written: &Self::Written) -> Self {
        written.iter().map(T::read).collect()
    }
}

impl<D: Dimension + Serialize + DeserializeOwned> FloatValues for Array<f64, D> {
    type Written = Array<Float, D>;

    fn write(&self) -> Self::Written {
        self.map(f64::write)
    }

    fn read(written: &Self::Written) -> Self {
        written.map(f64::read)
    }
}

pub(crate) fn serialize<T: FloatValues, S: Serializer>(
    value: &T,
    to: S,
) -> Result<S::Ok, S::Error> {
    value.write().serialize(to)
}

pub(crate) fn deserialize<'de, T: FloatValues, D: Deserializer<'de>>(
    from: D,
) -> Result<T, D::Error> {
    T::Written::deserialize(from).map(|written| T::read(&written))
}
