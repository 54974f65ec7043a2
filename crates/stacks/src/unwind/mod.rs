//! Walks a stack by its call frame information. A walk takes no lock, allocates nothing and cannot
//! fault, so the thread whose stack it is may be held anywhere, even inside `malloc`.

mod guess;
mod registers;
mod rows;

use gimli::{CfaRule, Evaluation, EvaluationResult, Location, Piece, RegisterRule, UnwindExpression};

pub use self::registers::{Registers, Value};
pub use self::rows::Row;
use self::rows::Rows;
use crate::arch::{self, Callee, FP, RETURN, SP, WORD};
use crate::call_path::{Check, LiveFrame};
use crate::images::Images;
use crate::memory::{Memory, Span};

/// The largest frame that is believed of code without call frame information.
const LARGEST_UNDESCRIBED_FRAME: usize = 1 << 20;

/// Why a frame has no caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It is the thread's first.
    Start,
    /// It takes a register whose value is not known.
    UnknownRegister,
    Lost,
}

/// Is told the address and value of each word that a step depends on, in the order of their use.
pub type Witness<'a> = &'a mut dyn FnMut(usize, usize);

#[derive(Default)]
pub struct Unwinder {
    images: Images,
    memory: Memory,
    rows: Rows,
}

impl Unwinder {
    pub fn of_process(pid: u32, images: Images) -> Self {
        Self { images, memory: Memory::of_process(pid), rows: Rows::default() }
    }

    /// Catches up with the loader. Unlike a walk, this locks and allocates.
    pub fn refresh(&mut self) {
        if self.images.refresh() {
            self.rows.forget();
        }
        self.memory.forget();
    }

    pub fn images(&self) -> &Images {
        &self.images
    }

    /// Replaces `addresses` by those of the frames, as far as its capacity goes; true if they reach
    /// the thread's start. It searches the stack for a frame pointer that `registers` lacks.
    pub fn walk(&mut self, mut registers: Registers, addresses: &mut Vec<usize>) -> bool {
        self.memory.forget();
        addresses.clear();
        while addresses.len() < addresses.capacity() {
            addresses.push(registers.address());
            registers = match self.caller(&registers, &mut |_, _| {}) {
                Ok(caller) => caller,
                Err(End::Start) => return true,
                Err(End::Lost) => return false,
                Err(End::UnknownRegister) => match self.guess_caller(&registers) {
                    Some(caller) => caller,
                    None => return false,
                },
            };
        }
        false
    }

    pub fn caller(&mut self, registers: &Registers, witness: Witness) -> Result<Registers, End> {
        match self.row(registers) {
            Some(row) if row.is_approximate => return self.by_approximate_row(registers, &row, witness),
            Some(row) => return Step { registers, memory: &self.memory, witness }.by_row(&row),
            None => {}
        }
        // A call through a bad pointer faults before the callee has made a frame.
        if registers.is_innermost()
            && !self.images.is_code(registers.address())
            && let Some(caller) = arch::caller_at_entry(registers, &self.memory)
            && self.call_in(&caller).is_some()
        {
            return Ok(caller);
        }
        let caller = Step { registers, memory: &self.memory, witness }.by_frame_record()?;
        self.call_in(&caller).map(|_| caller).ok_or(End::Lost)
    }

    /// Believes only a caller that is at a call. An innermost function may have no frame, yet or at all.
    fn by_approximate_row(&mut self, registers: &Registers, row: &Row, witness: Witness) -> Result<Registers, End> {
        let linked = registers.is_innermost().then(|| arch::caller_at_entry(registers, &self.memory)).flatten();
        let linked = linked.and_then(|caller| Some((self.call_in(&caller)?, caller)));
        // The row is that of an earlier function.
        if let Some((Callee::At(function), caller)) = &linked
            && (row.function + 1..=registers.address()).contains(function)
        {
            return Ok(caller.clone());
        }
        match (Step { registers, memory: &self.memory, witness }).by_row(row) {
            Ok(caller) if self.call_in(&caller).is_some() => Ok(caller),
            Err(End::Start) => Err(End::Start),
            _ => linked.map(|(_, caller)| caller).ok_or(End::Lost),
        }
    }

    /// The frame and its caller. `None` unless call frame information gives its bounds.
    pub fn live_frame(&mut self, registers: &Registers) -> Option<(LiveFrame, Registers)> {
        let row = self.row(registers).filter(|row| !row.is_signal_trampoline)?;
        let mut last_read = None;
        let witness = &mut |slot, value| last_read = Some(Check { slot: slot as *const usize, value });
        let caller = Step { registers, memory: &self.memory, witness }.by_row(&row).ok()?;
        let frame = LiveFrame {
            call: registers.address(),
            extent: registers.peek(SP, &self.memory)?..caller.peek(SP, &self.memory)?,
            frame_pointer: registers.peek(FP, &self.memory),
            return_address: last_read.filter(|read| arch::strip_signature(read.value) == caller.address() + 1),
        };
        Some((frame, caller))
    }

    pub fn has_frame_record(&mut self, registers: &Registers) -> bool {
        self.row(registers).is_some_and(|row| {
            let counts_from_it =
                matches!(row.cfa, CfaRule::RegisterAndOffset { register, .. } if usize::from(register.0) == FP);
            // AArch64 saves the register only to make a record.
            counts_from_it || cfg!(target_arch = "aarch64") && row.rules[FP].is_some()
        })
    }

    fn row(&mut self, registers: &Registers) -> Option<Row> {
        self.rows.at(registers.address(), &self.images, &self.memory)
    }

    /// `None` unless the frame is at a call instruction of a loaded module, or where signal handlers return to.
    fn call_in(&mut self, frame: &Registers) -> Option<Callee> {
        if !self.images.is_code(frame.address()) {
            return None;
        }
        let call = arch::call_before(frame.address() + 1, &self.memory);
        call.or_else(|| self.row(frame)?.is_signal_trampoline.then_some(Callee::Unknown))
    }
}

/// The way from one frame to its caller.
struct Step<'a, 'w> {
    registers: &'a Registers,
    memory: &'a Memory,
    witness: Witness<'w>,
}

impl Step<'_, '_> {
    fn by_row(&mut self, row: &Row) -> Result<Registers, End> {
        if row.rules[RETURN] == Some(RegisterRule::Undefined) {
            return Err(End::Start);
        }
        let cfa = match row.cfa {
            CfaRule::RegisterAndOffset { register, offset } => {
                self.register(register.0.into())?.wrapping_add_signed(offset as isize)
            }
            CfaRule::Expression(expression) => self.evaluate(row, expression, None)?,
        };
        if !row.is_signal_trampoline
            && let Value::Known(sp) = self.registers.value(SP)
            && (cfa < sp || cfa == sp && !self.registers.is_innermost())
        {
            return Err(End::Lost);
        }

        let mut caller = self.registers.clone().with(SP, Value::Known(cfa));
        for (number, rule) in row.rules.iter().enumerate() {
            if let Some(rule) = rule {
                caller.set(number, self.apply(row, rule, number, cfa).unwrap_or(Value::Unknown));
            }
        }
        let pc = self.resolve(caller.value(RETURN))?;
        caller.set(RETURN, Value::Unknown);
        match pc {
            _ if row.is_signal_trampoline => Ok(caller.interrupted_at(pc)),
            0 => Err(End::Lost),
            _ => Ok(caller.resuming_at(pc)),
        }
    }

    fn apply(&mut self, row: &Row, rule: &RegisterRule<usize>, number: usize, cfa: usize) -> Result<Value, End> {
        Ok(match *rule {
            RegisterRule::SameValue => self.registers.value(number),
            RegisterRule::Register(other) => self.registers.value(other.0.into()),
            RegisterRule::Offset(offset) => Value::Saved(cfa.wrapping_add_signed(offset as isize)),
            RegisterRule::ValOffset(offset) => Value::Known(cfa.wrapping_add_signed(offset as isize)),
            RegisterRule::Expression(expression) => Value::Saved(self.evaluate(row, expression, Some(cfa))?),
            RegisterRule::ValExpression(expression) => Value::Known(self.evaluate(row, expression, Some(cfa))?),
            _ => Value::Unknown,
        })
    }

    fn by_frame_record(&mut self) -> Result<Registers, End> {
        if !arch::HAS_FRAME_RECORDS {
            return Err(End::Lost);
        }
        let frame = self.register(FP)?;
        let lowest = match self.registers.value(SP) {
            Value::Known(sp) | Value::Saved(sp) => sp,
            Value::Unknown => match self.registers.value(FP) {
                Value::Saved(inner_record) => inner_record + WORD,
                _ => frame,
            },
        };
        if frame.wrapping_sub(lowest) > LARGEST_UNDESCRIBED_FRAME || !frame.is_multiple_of(WORD) {
            return Err(End::Lost);
        }
        Ok(arch::caller_of_record(frame, self.load(frame.wrapping_add(WORD))?))
    }

    fn register(&mut self, number: usize) -> Result<usize, End> {
        self.resolve(self.registers.value(number))
    }

    fn resolve(&mut self, value: Value) -> Result<usize, End> {
        match value {
            Value::Unknown => Err(End::UnknownRegister),
            Value::Known(value) => Ok(value),
            Value::Saved(slot) => self.load(slot),
        }
    }

    fn load(&mut self, slot: usize) -> Result<usize, End> {
        let value = self.memory.word(slot).filter(|_| slot.is_multiple_of(WORD)).ok_or(End::Lost)?;
        (self.witness)(slot, value);
        Ok(value)
    }

    fn evaluate(&mut self, row: &Row, expression: UnwindExpression<usize>, cfa: Option<usize>) -> Result<usize, End> {
        let start = row.eh_frame + expression.offset;
        let encoding = gimli::Encoding { address_size: WORD as u8, format: gimli::Format::Dwarf32, version: 4 };
        let code = self.memory.span(start..start + expression.length);
        let mut evaluation = Evaluation::<_, OnStack>::new_in(code, encoding);
        evaluation.set_max_iterations(100);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa as u64);
        }
        let generic = |value: usize| gimli::Value::Generic(value as u64);
        let mut state = evaluation.evaluate();
        loop {
            state = match state.map_err(|_| End::Lost)? {
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(generic(self.register(register.0.into())?))
                }
                EvaluationResult::RequiresMemory { address, size, .. } if usize::from(size) == WORD => {
                    evaluation.resume_with_memory(generic(self.load(address as usize)?))
                }
                EvaluationResult::Complete => break,
                _ => return Err(End::Lost),
            };
        }
        match evaluation.as_result() {
            [Piece { location: Location::Address { address }, .. }] => Ok(*address as usize),
            _ => Err(End::Lost),
        }
    }
}

struct OnStack;

impl<'a> gimli::EvaluationStorage<Span<'a>> for OnStack {
    type Stack = [gimli::Value; 16];
    type ExpressionStack = [(Span<'a>, Span<'a>); 0];
    type Result = [Piece<Span<'a>>; 1];
}
