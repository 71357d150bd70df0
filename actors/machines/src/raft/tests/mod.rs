mod alone;
mod log;
mod quorum;
mod simulation;
mod voters;
