//! A batch of one column's levels and values, and what its type makes of each value.

use parquet::basic::{ConvertedType, LogicalType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{DataType, Int96};
use parquet::errors::Result;
use parquet::schema::types::ColumnDescriptor;

use crate::decode::formats::binary::{Meaning, set_bool, set_bytes, set_float, set_integer, set_time};
use crate::decode::walk::Place;

/// Beside what the values are stored as.
#[derive(Clone, Copy)]
enum Logical {
    Bytes(Meaning),
    Unsigned,
    Date,
    Time { is_local: bool },
    Float16,
}

#[derive(Default)]
struct Levels {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    next: usize,
}

/// Only the list of the column's own type is used.
#[derive(Default)]
struct Batch {
    bools: Vec<bool>,
    ints: Vec<i32>,
    longs: Vec<i64>,
    old_times: Vec<Int96>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    bytes: Vec<parquet::data_type::ByteArray>,
    fixed: Vec<parquet::data_type::FixedLenByteArray>,
    next: usize,
}

pub struct Column {
    reader: ColumnReader,
    logical: Logical,
    levels: Levels,
    batch: Batch,
}

impl Levels {
    fn fill<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        values: &mut Vec<T::T>,
    ) -> Result<usize> {
        self.definitions.clear();
        self.repetitions.clear();
        values.clear();
        Ok(reader.read_records(rows, Some(&mut self.definitions), Some(&mut self.repetitions), values)?.0)
    }
}

impl Column {
    pub fn new(reader: ColumnReader, column: &ColumnDescriptor) -> Self {
        let logical = match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) => Logical::Time { is_local: !time.is_adjusted_to_u_t_c },
            (Some(LogicalType::Uuid), _) => Logical::Bytes(Meaning::Uuid),
            (Some(LogicalType::Float16), _) => Logical::Float16,
            (_, ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS) => Logical::Time { is_local: false },
            (_, ConvertedType::DATE) => Logical::Date,
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Logical::Unsigned,
            (_, ConvertedType::DECIMAL) => {
                Logical::Bytes(Meaning::Decimal { scale: column.type_scale().max(0) as usize })
            }
            _ => Logical::Bytes(Meaning::Text),
        };
        Self { reader, logical, levels: Levels::default(), batch: Batch::default() }
    }

    pub fn fill(&mut self, rows: usize) -> Result<usize> {
        let Self { levels, batch, .. } = self;
        (levels.next, batch.next) = (0, 0);
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => levels.fill(reader, rows, &mut batch.bools),
            ColumnReader::Int32ColumnReader(reader) => levels.fill(reader, rows, &mut batch.ints),
            ColumnReader::Int64ColumnReader(reader) => levels.fill(reader, rows, &mut batch.longs),
            ColumnReader::Int96ColumnReader(reader) => levels.fill(reader, rows, &mut batch.old_times),
            ColumnReader::FloatColumnReader(reader) => levels.fill(reader, rows, &mut batch.floats),
            ColumnReader::DoubleColumnReader(reader) => levels.fill(reader, rows, &mut batch.doubles),
            ColumnReader::ByteArrayColumnReader(reader) => levels.fill(reader, rows, &mut batch.bytes),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => levels.fill(reader, rows, &mut batch.fixed),
        }
    }

    /// The definition and the repetition level. A column stores none that can only be 0.
    #[inline(always)]
    pub fn next_levels(&mut self) -> (i16, i16) {
        let Levels { definitions, repetitions, next } = &mut self.levels;
        *next += 1;
        (definitions.get(*next - 1).copied().unwrap_or(0), repetitions.get(*next - 1).copied().unwrap_or(0))
    }

    #[inline(always)]
    pub fn is_within_row(&self) -> bool {
        self.levels.repetitions.get(self.levels.next).is_some_and(|&level| level > 0)
    }

    /// `None` if there is no further value.
    #[inline(always)]
    pub fn set_next<P: Place>(&mut self, place: &P, found: &mut P::Found) -> Option<()> {
        self.batch.next += 1;
        let (batch, at, logical) = (&self.batch, self.batch.next - 1, self.logical);
        match self.reader {
            ColumnReader::BoolColumnReader(_) => set_bool(place, found, *batch.bools.get(at)?),
            ColumnReader::Int32ColumnReader(_) if let Logical::Unsigned = logical => {
                set_integer(place, found, *batch.ints.get(at)? as u32)
            }
            ColumnReader::Int32ColumnReader(_) => logical.set_integer(place, found, (*batch.ints.get(at)?).into()),
            ColumnReader::Int64ColumnReader(_) => logical.set_integer(place, found, *batch.longs.get(at)?),
            ColumnReader::Int96ColumnReader(_) => set_time(place, found, batch.old_times.get(at)?.to_seconds(), false),
            ColumnReader::FloatColumnReader(_) => set_float(place, found, *batch.floats.get(at)?),
            ColumnReader::DoubleColumnReader(_) => set_float(place, found, *batch.doubles.get(at)?),
            ColumnReader::ByteArrayColumnReader(_) => logical.set_bytes(place, found, batch.bytes.get(at)?.data()),
            ColumnReader::FixedLenByteArrayColumnReader(_) => {
                logical.set_bytes(place, found, batch.fixed.get(at)?.data())
            }
        }
        Some(())
    }
}

impl Logical {
    #[inline(always)]
    fn set_integer<P: Place>(self, place: &P, found: &mut P::Found, value: i64) {
        match self {
            Self::Bytes(decimal @ Meaning::Decimal { .. }) => set_bytes(place, found, &value.to_be_bytes(), decimal),
            Self::Unsigned => set_integer(place, found, value as u64),
            Self::Date => set_time(place, found, value.saturating_mul(86_400), true),
            Self::Time { is_local } => set_time(place, found, value, is_local),
            _ => set_integer(place, found, value),
        }
    }

    #[inline(always)]
    fn set_bytes<P: Place>(self, place: &P, found: &mut P::Found, bytes: &[u8]) {
        match (self, bytes) {
            (Self::Float16, &[low, high]) => set_float(place, found, half::f16::from_le_bytes([low, high]).to_f32()),
            (Self::Bytes(meaning), _) => set_bytes(place, found, bytes, meaning),
            _ => set_bytes(place, found, bytes, Meaning::Text),
        }
    }
}
