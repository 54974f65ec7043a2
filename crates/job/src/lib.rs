//! Starting, watching and ending a job; the node agent.
