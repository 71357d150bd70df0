//! Zstandard, with any number of frames.

use std::cell::Cell;

use zstd::zstd_safe::{self, CCtx, DCtx, DParameter, InBuffer, OutBuffer, ResetDirective};

use super::output::{Output, PIECE_BYTES};
use super::{Codec, CorruptBatch};

/// The largest window that a frame may ask for, as a power of two: 128 MiB.
///
/// It is what a Java producer asks for at level 22, and the most that consumers accept. A window's pages
/// are touched only as output fills them, so the limit on decompressed bytes bounds them too.
const MAX_WINDOW_LOG: u32 = 27;

/// A thread keeps a context up to this size for its next batch. The default level needs about 2.5 MiB.
const KEPT_CONTEXT_BYTES: usize = 9 << 20;

thread_local! {
    /// Scratch space only: a context is reset before it is used.
    static DECODER: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
    static ENCODER: Cell<Option<CCtx<'static>>> = const { Cell::new(None) };
}

pub(super) fn compress(plain: &[u8], level: i32) -> Vec<u8> {
    let mut context = ENCODER.take().unwrap_or_default();
    let mut out = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
    context.compress(&mut out, plain, level).expect("there is room for the worst case");
    if context.sizeof() <= KEPT_CONTEXT_BYTES {
        ENCODER.set(Some(context));
    }
    out.shrink_to_fit();
    out
}

pub(super) fn decompress(input: &[u8], output: &mut Output<'_, '_>) -> Result<(), CorruptBatch> {
    if let Ok(Some(claimed)) = zstd_safe::get_frame_content_size(input) {
        output.allow(usize::try_from(claimed).unwrap_or(usize::MAX))?;
    }
    let mut context = DECODER.take().unwrap_or_default();
    let outcome = decompress_with(&mut context, input, output);
    if context.sizeof() <= KEPT_CONTEXT_BYTES {
        DECODER.set(Some(context));
    }
    outcome
}

fn decompress_with(
    context: &mut DCtx<'_>,
    input: &[u8],
    output: &mut Output<'_, '_>,
) -> Result<(), CorruptBatch> {
    let broken = |code| Codec::Zstd.broken(zstd_safe::get_error_name(code));
    context.reset(ResetDirective::SessionOnly).map_err(broken)?;
    context.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG)).map_err(broken)?;
    let mut source = InBuffer::around(input);
    loop {
        let mut room = OutBuffer::around(output.room(PIECE_BYTES));
        let frame_ended = context.decompress_stream(&mut room, &mut source).map_err(broken)? == 0;
        let made = room.pos();
        output.commit(made)?;
        if source.pos() == input.len() {
            if frame_ended {
                return Ok(());
            }
            if made < PIECE_BYTES {
                return Err(Codec::Zstd.broken("the frame is cut short"));
            }
        }
    }
}
