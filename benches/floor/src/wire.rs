//! The fields of Kafka's messages, from before they had varints.

use bytes::BufMut;

pub const PRODUCE: i16 = 0;
pub const FETCH: i16 = 1;
pub const LIST_OFFSETS: i16 = 2;
pub const METADATA: i16 = 3;
pub const API_VERSIONS: i16 = 18;
pub const CREATE_TOPICS: i16 = 19;
pub const INIT_PRODUCER_ID: i16 = 22;

pub struct Reader<'a>(pub &'a mut [u8]);

#[derive(Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
    frame_start: usize,
}

impl<'a> Reader<'a> {
    pub fn take(&mut self, count: usize) -> &'a mut [u8] {
        self.0.split_off_mut(..count).expect("the request is whole")
    }

    pub fn short(&mut self) -> i16 {
        i16::from_be_bytes(self.array())
    }

    pub fn int(&mut self) -> i32 {
        i32::from_be_bytes(self.array())
    }

    pub fn long(&mut self) -> i64 {
        i64::from_be_bytes(self.array())
    }

    pub fn text(&mut self) -> &'a [u8] {
        let length = self.short().max(0);
        self.take(length as usize)
    }

    /// Of a list of topics that has one: its name, and the number of its partitions.
    pub fn only_topic(&mut self) -> (&'a [u8], i32) {
        assert_eq!(self.int(), 1, "there is one topic");
        (self.text(), self.int())
    }

    fn array<const N: usize>(&mut self) -> [u8; N] {
        (*self.take(N)).try_into().expect("it has that length")
    }
}

impl Writer {
    pub fn begin_frame(&mut self, correlation_id: i32) {
        self.frame_start = self.bytes.len();
        self.int(0).int(correlation_id);
    }

    /// `more` bytes of it are in files.
    pub fn end_frame(&mut self, more: usize) {
        let size = (self.bytes.len() - self.frame_start - 4 + more) as u32;
        self.bytes[self.frame_start..][..4].copy_from_slice(&size.to_be_bytes());
    }

    pub fn short(&mut self, value: i16) -> &mut Self {
        self.bytes.put_i16(value);
        self
    }

    pub fn int(&mut self, value: i32) -> &mut Self {
        self.bytes.put_i32(value);
        self
    }

    pub fn long(&mut self, value: i64) -> &mut Self {
        self.bytes.put_i64(value);
        self
    }

    pub fn text(&mut self, text: &[u8]) -> &mut Self {
        self.short(text.len() as i16).bytes.put_slice(text);
        self
    }
}
