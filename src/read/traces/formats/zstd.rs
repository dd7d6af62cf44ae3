//! Zstandard as a collector's file exporter writes it: for the whole file, or for each message with a length before it.

use std::io::{self, BufRead, BufReader, Read};

use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// The bytes of a message's length.
const LENGTH: usize = 4;

/// The content of all the frames in a stream, one after another.
pub(super) struct Frames {
    stream: BufReader<Box<dyn Read>>,
    has_lengths: bool,
    /// `None` between frames.
    frame: Option<FrameDecoder>,
}

impl Frames {
    pub fn are_at(head: &[u8]) -> bool {
        head.starts_with(&MAGIC) || head.get(LENGTH..).is_some_and(|rest| rest.starts_with(&MAGIC))
    }

    /// `head` is how the stream starts.
    pub fn new(head: &[u8], stream: Box<dyn Read>) -> Self {
        Self { stream: BufReader::new(stream), has_lengths: !head.starts_with(&MAGIC), frame: None }
    }
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match &mut self.frame {
                Some(frame) if frame.can_collect() > 0 => return frame.read(buffer),
                Some(frame) if frame.is_finished() => self.frame = None,
                Some(frame) => {
                    frame.decode_blocks(&mut self.stream, BlockDecodingStrategy::UptoBlocks(1)).map_err(damaged)?;
                }
                None if self.stream.fill_buf()?.is_empty() => return Ok(0),
                None => {
                    if self.has_lengths {
                        self.stream.read_exact(&mut [0; LENGTH])?;
                    }
                    self.frame.insert(FrameDecoder::new()).reset(&mut self.stream).map_err(damaged)?;
                }
            }
        }
    }
}

fn damaged(_: impl std::error::Error) -> io::Error {
    io::Error::other("its Zstandard is damaged or cut short")
}
