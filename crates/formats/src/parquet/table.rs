//! A Parquet file that takes rows of numbers. A text is given as its index in its column's list.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};
use rayon::prelude::*;

use crate::{CREATOR, open_private};

pub const NULL: i64 = i64::MIN;
const GROUP_ROWS: usize = 256 << 10;
const BATCH_ROWS: usize = 4 << 10;

/// Integers are signed, as Spark has no others.
#[derive(Clone)]
pub enum Kind {
    Int,
    Long,
    /// Close to the row before.
    Rising,
    /// Seldom the same twice.
    Measured,
    /// Given by its bits.
    Real,
    Text(Arc<[Option<ByteArray>]>),
}

impl Kind {
    pub fn texts<T: AsRef<str>>(texts: impl IntoIterator<Item = Option<T>>) -> Self {
        // The writer takes a copy for each row, and copies of static bytes count no references.
        let kept = |text: T| Bytes::from_static(text.as_ref().to_owned().leak().as_bytes()).into();
        Self::Text(texts.into_iter().map(|text| text.map(kept)).collect())
    }

    pub fn words(words: &[&str]) -> Self {
        Self::texts(words.iter().map(Some))
    }
}

pub struct Table<const COLUMNS: usize> {
    writer: SerializedFileWriter<File>,
    kinds: [Kind; COLUMNS],
    columns: [Vec<i64>; COLUMNS],
    failure: Option<ParquetError>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    /// A name that ends with `?` may be null.
    pub fn create(folder: &Path, name: &str, columns: [(&str, Kind); COLUMNS]) -> io::Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_created_by(CREATOR.into())
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_write_batch_size(BATCH_ROWS)
            .set_data_page_row_count_limit(GROUP_ROWS / 4);
        let mut fields = Vec::new();
        for (name, kind) in &columns {
            let repetition = if name.ends_with('?') { Repetition::OPTIONAL } else { Repetition::REQUIRED };
            let name = name.trim_end_matches('?');
            let field = match kind {
                Kind::Int => Type::primitive_type_builder(name, Physical::INT32),
                Kind::Long => Type::primitive_type_builder(name, Physical::INT64),
                Kind::Real => Type::primitive_type_builder(name, Physical::DOUBLE),
                Kind::Rising | Kind::Measured => {
                    let encoding =
                        if matches!(kind, Kind::Rising) { Encoding::DELTA_BINARY_PACKED } else { Encoding::PLAIN };
                    properties = properties.set_column_dictionary_enabled(name.into(), false);
                    properties = properties.set_column_encoding(name.into(), encoding);
                    Type::primitive_type_builder(name, Physical::INT64)
                }
                Kind::Text(_) => {
                    properties = properties.set_column_statistics_enabled(name.into(), EnabledStatistics::None);
                    Type::primitive_type_builder(name, Physical::BYTE_ARRAY)
                        .with_logical_type(Some(LogicalType::String))
                }
            };
            fields.push(Arc::new(field.with_repetition(repetition).build()?));
        }
        let schema = Type::group_type_builder(name).with_fields(fields).build()?;
        let file = open_private(&folder.join(format!("{name}.parquet")))?;
        let writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))?;
        Ok(Self {
            writer,
            kinds: columns.map(|(_, kind)| kind),
            columns: [const { Vec::new() }; COLUMNS],
            failure: None,
        })
    }

    #[inline(always)]
    pub fn push(&mut self, row: [i64; COLUMNS]) {
        self.columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        if self.columns[0].len() == GROUP_ROWS {
            self.flush();
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    #[cold]
    fn flush(&mut self) {
        if self.failure.is_none() && !self.columns[0].is_empty() {
            self.failure = self.write_group().err();
        }
        self.columns.iter_mut().for_each(Vec::clear);
    }

    fn write_group(&mut self) -> Result<()> {
        let (schema, properties) = (self.writer.schema_descr(), self.writer.properties());
        let encode = |index| encode(schema.column(index), properties.clone(), &self.kinds[index], &self.columns[index]);
        let chunks: Vec<_> = (0..COLUMNS).into_par_iter().map(encode).collect::<Result<_>>()?;
        let mut group = self.writer.next_row_group()?;
        chunks.into_iter().try_for_each(|(bytes, closed)| group.append_column(&bytes, closed))?;
        group.close().map(drop)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush();
        Ok(self.failure.map_or(self.writer.close().map(drop), Err)?)
    }
}

fn encode(
    column: ColumnDescPtr,
    properties: WriterPropertiesPtr,
    kind: &Kind,
    values: &[i64],
) -> Result<(Bytes, ColumnCloseResult)> {
    let mut sink = TrackedWrite::new(Vec::new());
    let closed = match (get_column_writer(column, properties, Box::new(SerializedPageWriter::new(&mut sink))), kind) {
        (ColumnWriter::Int32ColumnWriter(writer), _) => {
            fill(writer, values, |value| (value != NULL).then_some(value as i32))
        }
        (ColumnWriter::Int64ColumnWriter(writer), _) => fill(writer, values, |value| (value != NULL).then_some(value)),
        (ColumnWriter::DoubleColumnWriter(writer), _) => fill(writer, values, |bits| Some(f64::from_bits(bits as u64))),
        (ColumnWriter::ByteArrayColumnWriter(writer), Kind::Text(texts)) => {
            fill(writer, values, |index| texts.get(usize::try_from(index).ok()?)?.clone())
        }
        _ => unreachable!("the schema has no other types"),
    }?;
    Ok((sink.into_inner()?.into(), closed))
}

fn fill<T: DataType>(
    mut writer: ColumnWriterImpl<T>,
    values: &[i64],
    convert: impl Fn(i64) -> Option<T::T>,
) -> Result<ColumnCloseResult> {
    let (mut present, mut levels) = (Vec::new(), Vec::new());
    let is_optional = writer.get_descriptor().max_def_level() > 0;
    for batch in values.chunks(BATCH_ROWS) {
        present.clear();
        levels.clear();
        if is_optional {
            levels.extend(
                batch.iter().map(|&value| i16::from(convert(value).map(|value| present.push(value)).is_some())),
            );
        } else {
            present.extend(batch.iter().map(|&value| convert(value).unwrap_or_default()));
        }
        writer.write_batch(&present, is_optional.then_some(&levels), None)?;
    }
    writer.close()
}
