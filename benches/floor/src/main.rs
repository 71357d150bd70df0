//! The floor under a broker's cost: one thread that receives batches, checksums them, appends them to files and
//! `sendfile`s them back. It has one topic, and speaks just enough of one version of each API for the load.
//!
//! It looks at no record, keeps no producer's state, syncs nothing and panics on any bad input.

mod control;
mod data;
mod wire;

use std::io;
use std::rc::Rc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use self::data::Topic;
use self::wire::{FETCH, PRODUCE, Reader, Writer};

const READ_BYTES: usize = 256 << 10;
/// As Klamm gives a near client. The kernel's own choice costs more.
const SEND_BUFFER_BYTES: usize = 256 << 10;

/// Its arguments are a port on loopback and a folder.
fn main() -> io::Result<()> {
    let (port, folder) = (std::env::args().nth(1).and_then(|it| it.parse().ok()), std::env::args_os().nth(2));
    let (port, folder) = port.zip(folder).expect("the arguments are a port and a folder");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let (listener, topic) =
            (TcpListener::bind(("127.0.0.1", port)).await?, Rc::new(Topic::new(folder.into())));
        loop {
            tokio::task::spawn_local(serve(listener.accept().await?.0, topic.clone(), port));
        }
    })
}

/// The answers to all requests of one read leave together.
async fn serve(mut socket: TcpStream, topic: Rc<Topic>, port: u16) -> io::Result<()> {
    socket.set_nodelay(true)?;
    rustix::net::sockopt::set_socket_send_buffer_size(&socket, SEND_BUFFER_BYTES)?;
    let (mut input, mut output) = (Vec::new(), Writer::default());
    loop {
        input.reserve(READ_BYTES);
        if socket.read_buf(&mut input).await? == 0 {
            return Ok(());
        }
        let mut start = 0;
        while let Some(size) = input[start..].first_chunk().map(|size| u32::from_be_bytes(*size) as usize)
            && let Some(frame) = input.get_mut(start + 4..start + 4 + size)
        {
            let mut request = Reader(frame);
            let (key, version, correlation_id, _client) =
                (request.short(), request.short(), request.int(), request.text());
            output.begin_frame(correlation_id);
            match key {
                PRODUCE => topic.produce(request, &mut output)?,
                FETCH => topic.fetch(request, &mut output, &socket).await?,
                _ => control::answer((key, version), request, &mut output, &topic, port)?,
            }
            start += 4 + size;
        }
        input.drain(..start);
        socket.write_all(&output.bytes).await?;
        output.bytes.clear();
    }
}
