//! The interpreter's frames.

use std::{iter, path};

use record::Frame;

use super::api::{Gil, Object};

pub struct PyFrame(Object);

impl PyFrame {
    pub fn current(gil: Gil) -> Option<Self> {
        // SAFETY: the result is a borrowed frame, or null.
        unsafe { gil.borrow((gil.PyEval_GetFrame)()) }.map(Self)
    }

    /// # Safety
    /// `object` is a frame.
    pub unsafe fn from_object(object: Object) -> Self {
        Self(object)
    }

    /// This frame and its callers. Each is made only when it is asked for, since that allocates.
    pub fn and_callers(self) -> impl Iterator<Item = (Self, Object)> {
        let (mut first, mut last) = (Some(self), None::<Self>);
        iter::from_fn(move || {
            let frame = first.take().or_else(|| last.as_ref()?.caller())?;
            // SAFETY: the frame is alive.
            last = unsafe { frame.0.gil.borrow(frame.0.pointer()) }.map(Self);
            // In Python 3.8 the outermost frame's caller is `None`, which has no code.
            frame.code().map(|code| (frame, code))
        })
    }

    fn caller(&self) -> Option<Self> {
        match self.0.gil.PyFrame_GetBack {
            // SAFETY: this is a frame, and the result is a new reference or null.
            Some(get) => unsafe { self.0.gil.own(get(self.0.pointer())) },
            None => self.0.attribute(c"f_back"),
        }
        .map(Self)
    }

    fn code(&self) -> Option<Object> {
        match self.0.gil.PyFrame_GetCode {
            // SAFETY: this is a frame, and the result is a new reference.
            Some(get) => unsafe { self.0.gil.own(get(self.0.pointer())) },
            None => self.0.attribute(c"f_code"),
        }
    }

    /// Tells the lines of one code object apart, more cheaply than the line's number where it can.
    pub fn position(&self) -> i32 {
        // SAFETY: this is a frame.
        unsafe { self.0.gil.PyFrame_GetLasti.unwrap_or(self.0.gil.PyFrame_GetLineNumber)(self.0.pointer()) }
    }

    /// `None` for the import machinery, which tracebacks leave out as well.
    pub fn describe(&self, code: &Object) -> Option<Frame> {
        let mut file = code.attribute(c"co_filename")?.text().filter(|file| !file.starts_with("<frozen "))?;
        if !file.starts_with('<')
            && let Ok(absolute) = path::absolute(&file)
        {
            file = absolute.to_string_lossy().into_owned();
        }
        // SAFETY: this is a frame.
        let line = unsafe { (self.0.gil.PyFrame_GetLineNumber)(self.0.pointer()) };
        Some(Frame::Script { file, function: code.attribute(c"co_name")?.text()?, line: line.try_into().unwrap_or(0) })
    }
}
