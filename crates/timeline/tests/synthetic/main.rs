//! Traces that are written without MPI, so that every time and match is known.

mod damage;
mod random;
mod waits;

use mpiscope_timeline::{Charge, Listener, Message, Trace, Wait, replay};

const FUNCTIONS: [&str; 9] = [
    "MPI_Init",
    "MPI_Send",
    "MPI_Recv",
    "MPI_Isend",
    "MPI_Irecv",
    "MPI_Wait",
    "MPI_Test",
    "MPI_Allreduce",
    "MPI_Finalize",
];
const INIT: u16 = 0;
const SEND: u16 = 1;
const RECV: u16 = 2;
const ISEND: u16 = 3;
const IRECV: u16 = 4;
const WAIT: u16 = 5;
const TEST: u16 = 6;
const ALLREDUCE: u16 = 7;
const FINALIZE: u16 = 8;

#[derive(Default)]
struct Heard {
    messages: Vec<Message>,
    waits: Vec<(Wait, Vec<Charge>)>,
}

impl Listener for Heard {
    fn message(&mut self, message: &Message) {
        self.messages.push(*message);
    }

    fn wait(&mut self, wait: &Wait, charges: &[Charge]) {
        self.waits.push((*wait, charges.to_vec()));
    }
}

fn hear(trace: &Trace) -> Heard {
    let mut heard = Heard::default();
    replay(trace, &mut heard);
    heard
}
