//! One connection.
//!
//! Owns: the socket, and the order of its answers. Produce requests overlap; every other runs alone.
//! Bounded by: the node's budgets, and the `MAX_IN_FLIGHT_` limits.
//! A restart loses: nothing, because there is none. The client connects again.

use super::stopwatch::{Sampler, Stopwatch};
use crate::telemetry::Stage;
use crate::telemetry::metric;
use crate::tenants::Slice;
use klamm_protocol::wire::Request;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use klamm_config::limits::actors::TIMED_MESSAGE_INTERVAL;
use klamm_config::limits::network::{
    INBOX_BYTES, MAX_IN_FLIGHT_BATCHES, MAX_IN_FLIGHT_BYTES, MAX_IN_FLIGHT_REQUESTS,
};
use klamm_protocol::messages::{ProduceRequest, SaslHandshakeRequest};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout_at};

use super::admission::Admitted;
use super::frames::{Frame, Frames, Loan};
use super::login::{self, Session};
use super::sockets::Endpoint;
use super::{Closed, Output};
use crate::Node;
use crate::api::{Call, Producing};
use crate::host::Stream;
use crate::runtime::{Actor, Child, Context, Fault, Handle};

pub(super) struct Accepted {
    pub socket: Stream,
    pub client: SocketAddr,
    pub admitted: Admitted,
    /// It came too soon after others, and is only held for so long.
    pub penalty: Option<Duration>,
}

pub(super) fn connection_child(
    name: &str,
    node: &Arc<Node>,
    endpoint: &Arc<Endpoint>,
    accepted: Accepted,
) -> Child {
    let (node, endpoint, accepted) = (node.clone(), endpoint.clone(), Mutex::new(Some(accepted)));
    Child::new(name, &Handle::new(0), move || ConnectionActor {
        node: node.clone(),
        endpoint: endpoint.clone(),
        accepted: accepted.lock().take(),
    })
}

struct ConnectionActor {
    node: Arc<Node>,
    endpoint: Arc<Endpoint>,
    accepted: Option<Accepted>,
}

pub(super) struct Conversation<'a> {
    pub endpoint: &'a Endpoint,
    pub socket: Stream,
    pub frames: Frames,
    pub output: Output,
    pub call: &'a mut Call,
    /// `None` on a listener without SASL.
    pub session: Option<Session>,
    in_flight: VecDeque<(Producing, Loan, Stopwatch)>,
    sampler: Sampler,
    in_flight_bytes: usize,
    in_flight_batches: usize,
}

impl Actor for ConnectionActor {
    type Message = Infallible;
    const KIND: &'static str = "connection";

    /// Its mailbox is the socket.
    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let accepted = self.accepted.take().expect("it starts once");
        let (client, endpoint, listener) = (accepted.client, &*self.endpoint, &*self.endpoint.name);
        tracing::debug!(%client, listener, "accepted a connection");
        ctx.announce_running();
        let ends = (endpoint.address, client);
        let mut call = Call::new(
            self.node.clone(),
            endpoint.name.clone(),
            endpoint.protocol,
            endpoint.apis.clone(),
            ends,
            ctx.path().clone(),
        );
        let Err(cause) = converse(endpoint, accepted, &mut call, ctx).await;
        if cause.is_ordinary() {
            tracing::debug!(%client, listener, %cause, "a connection has closed");
        } else {
            let client_id = call.client_id.as_deref().map(klamm_config::quoted);
            tracing::info!(%client, listener, client_id = client_id.map(tracing::field::display), %cause, "closing a connection");
        }
        self.node.meters.labelled(&metric::CONNECTIONS_CLOSED, [cause.cause()]).increment(1);
        ctx.finish();
        Ok(())
    }

    fn handle(&mut self, message: Infallible, _: &mut Context<Self>) -> Result<(), Fault> {
        match message {}
    }
}

async fn converse(
    endpoint: &Endpoint,
    accepted: Accepted,
    call: &mut Call,
    ctx: &mut Context<ConnectionActor>,
) -> Result<Infallible, Closed> {
    let Accepted { mut socket, admitted: _admitted, penalty, .. } = accepted;
    if let Some(penalty) = penalty {
        Box::pin(sleep(penalty)).await;
        return Err(Closed::TooFrequent);
    }
    let node = call.node.clone();
    let strangers = node.settings().tenants().has_any().then_some(&node.tenancy.strangers);
    // What only a login needs is boxed, so that it is not part of every connection for life.
    if endpoint.protocol.has_tls() {
        socket = within(strangers, Box::pin(login::secure(socket, endpoint, call)).as_mut()).await?;
    }
    let mut conversation = Conversation {
        output: Output::to(&socket),
        endpoint,
        socket,
        frames: Frames::new(endpoint.is_controller, endpoint.timeouts),
        call,
        session: None,
        in_flight: VecDeque::new(),
        sampler: Sampler::default(),
        in_flight_bytes: 0,
        in_flight_batches: 0,
    };
    if endpoint.protocol.has_sasl() {
        within(strangers, Box::pin(conversation.log_in(None)).as_mut()).await?;
    } else {
        conversation.call.take_seat(conversation.call.principal().clone()).map_err(Closed::Unseated)?;
    }
    let mut requests = 0_u64;
    loop {
        let (slice, is_timed) = (conversation.call.slice(), requests.is_multiple_of(TIMED_MESSAGE_INTERVAL));
        within(slice.as_deref(), pin!(conversation.serve_next(is_timed, ctx))).await?;
        requests += 1;
    }
}

async fn within<T>(slice: Option<&Slice>, work: Pin<&mut impl Future<Output = T>>) -> T {
    match slice {
        Some(slice) => slice.run(work).await,
        None => work.await,
    }
}

impl Conversation<'_> {
    async fn serve_next(&mut self, is_timed: bool, ctx: &mut Context<ConnectionActor>) -> Result<(), Closed> {
        let frame = match self.next_frame().await {
            Ok(frame) => frame,
            // What came before a bad frame, or before the end, is still answered.
            Err(cause) => return self.answer_all().await.and(Err(cause)),
        };
        if self.session.is_some() && frame.is::<SaslHandshakeRequest>() {
            self.answer_all().await?;
            return Box::pin(self.log_in(Some(frame))).await;
        }
        if self.session.as_ref().is_some_and(Session::has_expired) {
            return self.answer_all().await.and(Err(Closed::Expired));
        }
        let (arrived, overlaps) = (is_timed.then(Instant::now), frame.is::<ProduceRequest>());
        let stopwatch = self.sampler.start(&frame);
        if !overlaps {
            self.answer_all().await?;
        }
        let began = arrived.map(|_| Instant::now());
        if !overlaps {
            self.run_alone(frame, stopwatch).await?;
        } else if let Err(cause) = self.begin_produce(frame, stopwatch).await {
            return self.answer_all().await.and(Err(cause));
        }
        if let (Some(arrived), Some(began)) = (arrived, began) {
            let handled = if self.call.is_parked() { Duration::ZERO } else { began.elapsed() };
            ctx.record_timing(began - arrived, handled);
        }
        Ok(())
    }

    /// Meanwhile it answers the writes that finish.
    async fn next_frame(&mut self) -> Result<Frame, Closed> {
        if let Some(until) = self.call.take_pause() {
            Box::pin(self.pause(until)).await?;
        }
        loop {
            let has_room = self.in_flight.len() < MAX_IN_FLIGHT_REQUESTS
                && self.in_flight_bytes < MAX_IN_FLIGHT_BYTES
                && self.in_flight_batches < MAX_IN_FLIGHT_BATCHES;
            let next = self.frames.next(&mut self.socket, self.call.budgets());
            let Some((oldest, ..)) = self.in_flight.front_mut() else { return next.await };
            tokio::select! {
                biased;
                () = oldest.finished() => {}
                frame = next, if has_room => return frame,
            }
            self.answer_finished().await?;
        }
    }

    /// A throttled client is not listened to, whether or not it keeps its pause.
    async fn pause(&mut self, until: tokio::time::Instant) -> Result<(), Closed> {
        self.answer_all().await?;
        match timeout_at(until, self.frames.hang_up(&mut self.socket)).await {
            // A producer that wants no answers may have sent more before it left.
            Ok(()) if self.frames.holds_bytes() => tokio::time::sleep_until(until).await,
            Ok(()) => return Err(Closed::HungUp),
            Err(_) => {}
        }
        Ok(())
    }

    async fn begin_produce(&mut self, frame: Frame, mut stopwatch: Stopwatch) -> Result<(), Closed> {
        let (bytes, loan) = frame.lend();
        let (frame_bytes, body) = (loan.bytes, self.call.begin(bytes, None)?);
        let producing = Producing::begin(self.call, body, frame_bytes).await?;
        stopwatch.lap(&self.endpoint.apis, ProduceRequest::KEY, Stage::Handle, None);
        self.in_flight_batches += producing.batches();
        self.in_flight.push_back((producing, loan, stopwatch));
        self.in_flight_bytes += frame_bytes;
        Ok(())
    }

    pub async fn run_alone(
        &mut self,
        Frame { bytes, permit, .. }: Frame,
        mut stopwatch: Stopwatch,
    ) -> Result<(), Closed> {
        let body = self.call.begin(bytes.into(), Some(permit))?;
        drop(self.call.budgets().for_response(1).await);
        let (apis, key) = (&self.endpoint.apis, self.call.key());
        stopwatch.lap(apis, key, Stage::Queue, None);
        let abandoned = async {
            self.frames.hang_up(&mut self.socket).await;
            // One that is not waiting may be in the middle of a change. This is polled after each of its steps.
            poll_fn(|_| if self.call.is_parked() { Poll::Ready(()) } else { Poll::Pending }).await
        };
        tokio::select! {
            biased;
            answered = self.call.answer(body, &mut self.output) => answered?,
            () = abandoned => return Err(Closed::HungUp),
        }
        let parked = self.call.parked_since();
        stopwatch.lap(apis, key, Stage::Handle, parked);
        if parked.is_some() {
            stopwatch.lap(apis, key, Stage::Wait, None);
        }
        self.call.release();
        self.send_alone().await.inspect(|()| stopwatch.lap(apis, key, Stage::Send, None))
    }

    async fn send_alone(&mut self) -> Result<(), Closed> {
        // A small one is part of what any connection holds.
        if self.output.bytes.len() > INBOX_BYTES
            && let Some(_held) = self.call.budgets().for_response(self.output.bytes.len()).await
        {
            // It keeps its tenant waiting, so it is given up as soon as half a request is.
            return self.output.flush(&mut self.socket, self.endpoint.timeouts.rest_of_frame).await;
        }
        self.flush().await
    }

    /// All that are ready leave in one system call.
    async fn answer_finished(&mut self) -> Result<(), Closed> {
        let is_finished =
            |(producing, ..): &mut (Producing, _, _)| producing.finished().now_or_never().is_some();
        let (apis, mut sending) = (&self.endpoint.apis, Stopwatch::default());
        while let Some((producing, loan, mut stopwatch)) = self.in_flight.pop_front_if(is_finished) {
            stopwatch.lap(apis, ProduceRequest::KEY, Stage::Wait, None);
            sending = sending.or(stopwatch);
            self.in_flight_bytes -= loan.bytes;
            self.in_flight_batches -= producing.batches();
            loan.write_off();
            if let Err(cause) = producing.answer(self.call, &mut self.output) {
                self.in_flight.clear();
                return self.flush().await.and(Err(cause));
            }
        }
        self.flush().await.inspect(|()| sending.lap(apis, ProduceRequest::KEY, Stage::Send, None))
    }

    async fn answer_all(&mut self) -> Result<(), Closed> {
        while let Some((oldest, ..)) = self.in_flight.front_mut() {
            oldest.finished().await;
            self.answer_finished().await?;
        }
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<(), Closed> {
        let flushed = self.output.flush(&mut self.socket, self.endpoint.timeouts.idle).await;
        // Nothing may follow half a response.
        flushed.inspect_err(|_| self.in_flight.clear())
    }
}
