mod alone;
mod quorum;
mod simulation;
