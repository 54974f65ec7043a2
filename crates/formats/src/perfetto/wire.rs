//! Protobuf's wire format, and the numbers of Perfetto's fields.

#[derive(Default)]
pub struct Wire(pub Vec<u8>);

impl Wire {
    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    #[inline(always)]
    pub fn number(&mut self, field: u64, value: impl Into<u64>) -> &mut Self {
        self.varint(field << 3);
        self.varint(value.into());
        self
    }

    #[inline(always)]
    pub fn fixed(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3 | 1);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn text(&mut self, field: u64, text: &str) -> &mut Self {
        self.message(field, |wire| wire.0.extend(text.as_bytes()))
    }

    #[inline(always)]
    pub fn message(&mut self, field: u64, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.varint(field << 3 | 2);
        let at = self.0.len();
        self.0.push(0);
        fill(self);
        match self.0.len() - at - 1 {
            length @ ..0x80 => self.0[at] = length as u8,
            length => self.widen(at, length),
        }
        self
    }

    #[cold]
    fn widen(&mut self, at: usize, length: usize) {
        let mut prefix = Self::default();
        prefix.varint(length as u64);
        self.0.splice(at..=at, prefix.0);
    }
}

pub mod packet {
    /// In `Trace`.
    pub const FIELD: u64 = 1;
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE_ID: u64 = 10;
    pub const TRACK_EVENT: u64 = 11;
    pub const INTERNED_DATA: u64 = 12;
    pub const SEQUENCE_FLAGS: u64 = 13;
    pub const TRACK_DESCRIPTOR: u64 = 60;
    pub const FIRST_ON_SEQUENCE: u64 = 87;

    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

pub mod event {
    pub const CATEGORY: u64 = 3;
    pub const ANNOTATION: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME: u64 = 10;
    pub const TRACK: u64 = 11;
    pub const SOURCE_LOCATION: u64 = 34;
    pub const COUNTER_VALUE: u64 = 44;
    pub const FLOW: u64 = 47;
    pub const TERMINATING_FLOW: u64 = 48;

    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

pub mod annotation {
    pub const NAME: u64 = 1;
    pub const BOOL: u64 = 2;
    pub const UINT: u64 = 3;
    pub const STRING: u64 = 6;
    pub const DICTIONARY_ENTRY: u64 = 11;
    pub const ARRAY_VALUE: u64 = 12;
    pub const INTERNED_STRING: u64 = 17;
}

pub mod interned {
    pub const CATEGORY: u64 = 1;
    pub const EVENT_NAME: u64 = 2;
    pub const ANNOTATION_NAME: u64 = 3;
    pub const SOURCE_LOCATION: u64 = 4;
    pub const ANNOTATION_STRING: u64 = 29;

    /// In each of those.
    pub const ID: u64 = 1;
    pub const TEXT: u64 = 2;
    /// In a source location, whose text is its file.
    pub const FUNCTION: u64 = 3;
    pub const LINE: u64 = 4;
}

pub mod track {
    pub const UUID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const PROCESS: u64 = 3;
    pub const THREAD: u64 = 4;
    pub const PARENT: u64 = 5;
    pub const COUNTER: u64 = 8;

    /// In a process or a thread.
    pub const PID: u64 = 1;
    pub const TID: u64 = 2;
    pub const THREAD_NAME: u64 = 5;
    pub const PROCESS_NAME: u64 = 6;
}
