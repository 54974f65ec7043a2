//! The part of CPython's C API that is needed, looked up in whichever interpreter the process has.

use std::ffi::{CStr, c_char, c_int, c_long, c_ulong, c_void};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::{mem, slice};

pub type Pointer = *mut c_void;

/// Any of the functions may end the thread by unwinding it, if the interpreter is shutting down.
macro_rules! api {
    (
        required { $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)* }
        optional { $($newer:ident($($newer_parameter:ty),*) -> $newer_result:ty;)* }
    ) => {
        #[expect(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?,)*
            $(pub $newer: Option<unsafe extern "C-unwind" fn($($newer_parameter),*) -> $newer_result>,)*
        }

        impl Api {
            fn look_up() -> Option<Self> {
                // SAFETY: the signatures are CPython's, and the same in all versions from 3.8.
                unsafe {
                    Some(Self {
                        $($name: function(concat!(stringify!($name), "\0"))?,)*
                        $($newer: function(concat!(stringify!($newer), "\0")),)*
                    })
                }
            }
        }
    };
}

api! {
    required {
        Py_IsInitialized() -> c_int;
        Py_GetVersion() -> *const c_char;
        Py_IncRef(Pointer);
        Py_DecRef(Pointer);
        PyGILState_GetThisThreadState() -> Pointer;
        PyGILState_Ensure() -> c_int;
        PyGILState_Release(c_int);
        PyEval_SaveThread() -> Pointer;
        PyEval_RestoreThread(Pointer);
        PyEval_GetFrame() -> Pointer;
        PyInterpreterState_Head() -> Pointer;
        PyInterpreterState_Main() -> Pointer;
        PyInterpreterState_ThreadHead(Pointer) -> Pointer;
        PyThreadState_Next(Pointer) -> Pointer;
        PyErr_Fetch(*mut Pointer, *mut Pointer, *mut Pointer);
        PyErr_Restore(Pointer, Pointer, Pointer);
        PyErr_Clear();
        PyFrame_GetLineNumber(Pointer) -> c_int;
        PyObject_GetAttrString(Pointer, *const c_char) -> Pointer;
        PyObject_CallObject(Pointer, Pointer) -> Pointer;
        PyUnicode_EncodeFSDefault(Pointer) -> Pointer;
        PyBytes_AsStringAndSize(Pointer, *mut *const u8, *mut isize) -> c_int;
        PyDict_Next(Pointer, *mut isize, *mut Pointer, *mut Pointer) -> c_int;
        PyLong_AsUnsignedLongMask(Pointer) -> c_ulong;
        PyLong_FromLong(c_long) -> Pointer;
        PyTuple_New(isize) -> Pointer;
        PyTuple_SetItem(Pointer, isize, Pointer) -> c_int;
        PySys_GetObject(*const c_char) -> Pointer;
        PyImport_ImportModule(*const c_char) -> Pointer;
        PyCFunction_NewEx(*const Method, Pointer, Pointer) -> Pointer;
    }
    optional {
        PyFrame_GetCode(Pointer) -> Pointer;
        PyFrame_GetBack(Pointer) -> Pointer;
        PyFrame_GetLasti(Pointer) -> c_int;
        PyGC_Disable() -> c_int;
        PyGC_Enable() -> c_int;
        PyThreadState_GetUnchecked() -> Pointer;
        _PyThreadState_UncheckedGet() -> Pointer;
    }
}

/// # Safety
/// `F` is the type of a pointer to the function, whose name ends in a zero byte.
unsafe fn function<F>(name: &str) -> Option<F> {
    // SAFETY: as the caller has promised. A failure is cleared, lest the program take it for its own.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr().cast());
        libc::dlerror();
        (!address.is_null()).then(|| mem::transmute_copy(&address))
    }
}

/// `PyMethodDef`.
#[repr(C)]
pub struct Method {
    pub name: &'static u8,
    pub function: extern "C-unwind" fn(Pointer, Pointer) -> Pointer,
    pub flags: c_int,
    pub documentation: Option<&'static u8>,
}

impl Api {
    #[inline]
    pub fn get() -> Option<&'static Self> {
        static API: OnceLock<Option<Api>> = OnceLock::new();
        API.get_or_init(Self::look_up).as_ref()
    }

    /// `PyGILState_Ensure` crashes without an interpreter, and can deadlock with several.
    pub fn has_one_interpreter(&self) -> bool {
        // SAFETY: these read global variables, and need no GIL.
        unsafe {
            (self.Py_IsInitialized)() != 0 && (self.PyInterpreterState_Head)() == (self.PyInterpreterState_Main)()
        }
    }

    pub fn is_free_threaded(&self) -> bool {
        // SAFETY: the version is a static string.
        unsafe { CStr::from_ptr((self.Py_GetVersion)()) }.to_string_lossy().contains("free-threading")
    }

    /// Runs `work` with the GIL, unless waiting for it could deadlock: its holder may be waiting for
    /// this thread. Code that `will_retake_gil` anyway cannot be made worse.
    pub fn enter<T>(&'static self, will_retake_gil: bool, work: impl FnOnce(Gil) -> Option<T>) -> Option<T> {
        if !self.has_one_interpreter() {
            return None;
        }
        // SAFETY: these need no GIL, and the only thread state that is read is the thread's own.
        unsafe {
            let own = NonNull::new((self.PyGILState_GetThisThreadState)())?.as_ptr();
            if self.PyThreadState_GetUnchecked.or(self._PyThreadState_UncheckedGet)?() == own {
                return Gil(self).keeping_exception(work);
            }
            let is_alone = || {
                (self.PyInterpreterState_ThreadHead)((self.PyInterpreterState_Main)()) == own
                    && (self.PyThreadState_Next)(own).is_null()
            };
            (will_retake_gil || is_alone()).then(|| self.take_gil(work))?
        }
    }

    /// # Safety
    /// There is one interpreter, and it is not finalized before this thread has a thread state.
    pub unsafe fn take_gil<T>(&'static self, work: impl FnOnce(Gil) -> T) -> T {
        // SAFETY: as the caller has promised.
        unsafe {
            let before = (self.PyGILState_Ensure)();
            let result = Gil(self).keeping_exception(work);
            (self.PyGILState_Release)(before);
            result
        }
    }
}

/// Proof that the calling thread holds the GIL.
#[derive(Clone, Copy)]
pub struct Gil(&'static Api);

impl std::ops::Deref for Gil {
    type Target = Api;

    fn deref(&self) -> &Api {
        self.0
    }
}

impl Gil {
    fn keeping_exception<T>(self, work: impl FnOnce(Self) -> T) -> T {
        let [mut kind, mut value, mut traceback] = [ptr::null_mut(); 3];
        // SAFETY: the GIL is held, and the references go back where they came from.
        unsafe {
            (self.PyErr_Fetch)(&mut kind, &mut value, &mut traceback);
            let result = work(self);
            (self.PyErr_Restore)(kind, value, traceback);
            result
        }
    }

    /// Takes over a new reference. Null is `None`, and its exception is cleared.
    ///
    /// # Safety
    /// `pointer` is null, or a reference that the caller owns.
    pub unsafe fn own(self, pointer: Pointer) -> Option<Object> {
        if pointer.is_null() {
            // SAFETY: the GIL is held.
            unsafe { (self.PyErr_Clear)() };
        }
        NonNull::new(pointer).map(|pointer| Object { gil: self, pointer })
    }

    /// # Safety
    /// `pointer` is null or a live object.
    pub unsafe fn borrow(self, pointer: Pointer) -> Option<Object> {
        // SAFETY: the GIL is held, and the function accepts null.
        unsafe {
            (self.Py_IncRef)(pointer);
            self.own(pointer)
        }
    }
}

/// A reference, which must not outlive the holding of the GIL.
pub struct Object {
    pub gil: Gil,
    pointer: NonNull<c_void>,
}

impl Object {
    pub fn pointer(&self) -> Pointer {
        self.pointer.as_ptr()
    }

    pub fn leak(self) -> Pointer {
        mem::ManuallyDrop::new(self).pointer()
    }

    pub fn attribute(&self, name: &CStr) -> Option<Self> {
        // SAFETY: any object may be asked, and the result is a new reference.
        unsafe { self.gil.own((self.gil.PyObject_GetAttrString)(self.pointer(), name.as_ptr())) }
    }

    pub fn call(&self, argument: Option<Self>) -> Option<Self> {
        let gil = self.gil;
        // SAFETY: the tuple is new and has room for the argument, whose reference it takes over.
        unsafe {
            let arguments = gil.own((gil.PyTuple_New)(argument.is_some().into()))?;
            if let Some(argument) = argument {
                (gil.PyTuple_SetItem)(arguments.pointer(), 0, argument.leak());
            }
            gil.own((gil.PyObject_CallObject)(self.pointer(), arguments.pointer()))
        }
    }

    pub fn text(&self) -> Option<String> {
        let (mut start, mut length) = (ptr::null(), 0);
        // SAFETY: the first call checks the type, and the bytes are copied while their object lives.
        unsafe {
            let bytes = self.gil.own((self.gil.PyUnicode_EncodeFSDefault)(self.pointer()))?;
            ((self.gil.PyBytes_AsStringAndSize)(bytes.pointer(), &mut start, &mut length) == 0)
                .then(|| String::from_utf8_lossy(slice::from_raw_parts(start, length as usize)).into_owned())
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the reference is owned, and the GIL is held.
        unsafe {
            // A thread that the interpreter's shutdown is unwinding holds it no more.
            if (self.gil.Py_IsInitialized)() != 0 {
                (self.gil.Py_DecRef)(self.pointer());
            }
        }
    }
}
