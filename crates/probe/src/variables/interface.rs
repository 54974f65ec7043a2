//! MPI_T's procedures, called beneath the probe and other tools.

use std::ffi::CStr;

use mpi_api::abi::Predefined;
use mpi_api::tool::{BINDINGS, CLASSES, ERRORS, Form, SCOPES, ToolConstants, VALUE_TYPES, VERBOSITIES};
use record::variables::{Category, ControlVariable, PerformanceVariable, Variable};

use super::values::{self, Layout};
use crate::library::Mpi;
use crate::loader;

/// For a name or a description.
const LONGEST_TEXT: usize = 16 << 10;
/// Open MPI copies a string whole, though it has promised at most 2,048 characters.
const STRING_ROOM: usize = 256 << 10;

/// The error is the code's name.
pub type Answer<T> = Result<T, String>;

/// Calls `PMPI_T_$name` with word-sized arguments.
macro_rules! call {
    ($interface:expr, $name:literal $(, $argument:expr)*) => {{
        static FUNCTION: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
        let function = *FUNCTION.get_or_init(|| find(concat!("PMPI_T_", $name, "\0")));
        let arguments: &[usize] = &[$($argument as usize),*];
        // SAFETY: each use passes the procedure's arguments in order: handles that MPI_T has given out, small
        // integers, and pointers to room for the results.
        unsafe { $interface.call(function, arguments) }
    }};
}

fn find(name: &str) -> Option<usize> {
    Some(loader::next_definition(CStr::from_bytes_with_nul(name.as_bytes()).ok()?)?.as_ptr().expose_provenance())
}

/// Room for a string that MPI_T returns.
struct Text {
    bytes: Vec<u8>,
    length: i32,
}

impl Text {
    fn new() -> Self {
        Self { bytes: vec![0; LONGEST_TEXT + 1], length: LONGEST_TEXT as i32 }
    }

    fn room(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr()
    }

    fn string(&self) -> String {
        values::text(&self.bytes).trim().to_owned()
    }
}

/// What `get_info` writes for both kinds of variable.
struct Info {
    name: Text,
    description: Text,
    verbosity: i32,
    binding: i32,
    datatype: usize,
    enumeration: usize,
}

impl Info {
    fn new() -> Self {
        Self { name: Text::new(), description: Text::new(), verbosity: -1, binding: -1, datatype: 0, enumeration: 0 }
    }
}

pub struct Interface {
    pub library: record::Library,
    constants: ToolConstants,
    count_size: usize,
    thread_multiple: i32,
    comm_world: usize,
    /// In the order of [`VALUE_TYPES`].
    datatypes: Vec<Option<usize>>,
}

/// A performance variable that is ready to be read.
pub struct Gauge {
    session: usize,
    handle: usize,
    layout: Layout,
}

impl Interface {
    pub fn of(mpi: &Mpi) -> Self {
        let handle = |predefined| match predefined {
            Predefined::Value(value) => Some(value),
            Predefined::AddressOf(symbol) => loader::variable(symbol).map(|found| found.as_ptr().expose_provenance()),
        };
        Self {
            library: mpi.library.clone(),
            constants: ToolConstants::of(mpi.abi.kind),
            count_size: mpi.abi.count_size,
            thread_multiple: mpi.abi.thread_multiple,
            comm_world: mpi.comm_world,
            datatypes: VALUE_TYPES.iter().map(|known| handle(known.handle(mpi.abi.kind))).collect(),
        }
    }

    /// # Safety
    /// `function` must accept these arguments, of which there are at most thirteen.
    unsafe fn call(&self, function: Option<usize>, arguments: &[usize]) -> Answer<()> {
        type Thirteen = unsafe extern "C" fn(
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
        ) -> i32;
        let function = std::ptr::with_exposed_provenance::<()>(function.ok_or("the library lacks MPI_T")?);
        let [a, b, c, d, e, f, g, h, i, j, k, l, m] =
            std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        // SAFETY: by the contract above. C lets the caller pass more than the function takes.
        match unsafe { std::mem::transmute::<*const (), Thirteen>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m) } {
            0 => Ok(()),
            code => Err(ERRORS
                .of(self.constants.errors, code)
                .map_or_else(|| format!("error {code}"), |end| ERRORS.in_full(end))),
        }
    }

    /// Returns the thread level, if this call has started MPI_T: Open MPI tells it to no later one.
    pub fn open(&self) -> Answer<Option<i32>> {
        let mut provided = -1i32;
        call!(self, "init_thread", self.thread_multiple, &raw mut provided)?;
        Ok((provided != -1).then_some(provided))
    }

    /// `MPI_Init` of Open MPI 4 unloads the libraries that its unused components share, yet goes on listing their
    /// variables, and crashes on reading one.
    pub fn keep_variables_loaded(&self) {
        for path in
            stacks::loaded_module_paths().iter().filter(|path| path.to_string_lossy().contains("/libmca_common"))
        {
            // SAFETY: with RTLD_NOLOAD nothing is loaded and no constructor runs.
            unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        }
    }

    pub fn lets_any_thread_call(&self, level: i32) -> bool {
        level == self.thread_multiple
    }

    pub fn close(&self) -> Answer<()> {
        call!(self, "finalize")
    }

    fn variable(&self, index: i32, info: &Info) -> Variable {
        let datatype = self.datatypes.iter().position(|&known| known == Some(info.datatype));
        Variable {
            name: info.name.string(),
            index,
            description: info.description.string(),
            datatype: datatype.map_or("unknown", |known| VALUE_TYPES[known].0).into(),
            verbosity: named(VERBOSITIES.of(self.constants.verbosities, info.verbosity)),
            binding: named(BINDINGS.of(self.constants.bindings, info.binding)),
            enumeration: self.items(info.enumeration),
        }
    }

    fn items(&self, enumeration: usize) -> Vec<(i32, String)> {
        let (mut count, mut name) = (0i32, Text::new());
        if enumeration != 0 {
            let _ = call!(self, "enum_get_info", enumeration, &raw mut count, name.room(), &raw mut name.length);
        }
        let item = |index: i32| {
            let (mut value, mut name) = (0i32, Text::new());
            call!(self, "enum_get_item", enumeration, index, &raw mut value, name.room(), &raw mut name.length).ok()?;
            Some((value, name.string()))
        };
        (0..count).filter_map(item).collect()
    }

    fn layout(&self, variable: &Variable, count: i32) -> Answer<Layout> {
        let known = VALUE_TYPES.iter().find(|known| known.0 == variable.datatype).ok_or("its datatype is unknown")?;
        Ok(Layout { form: known.1, size: known.size(self.count_size), count: count.max(0) as usize })
    }

    pub fn control_count(&self) -> i32 {
        let mut count = 0i32;
        call!(self, "cvar_get_num", &raw mut count).map_or(0, |()| count)
    }

    /// Without its value. `None` if the library has dropped it.
    pub fn control_variable(&self, index: i32) -> Option<ControlVariable> {
        let (mut info, mut scope) = (Info::new(), -1i32);
        let Info { name, description, verbosity, binding, datatype, enumeration } = &mut info;
        call!(
            self,
            "cvar_get_info",
            index,
            name.room(),
            &raw mut name.length,
            &raw mut *verbosity,
            &raw mut *datatype,
            &raw mut *enumeration,
            description.room(),
            &raw mut description.length,
            &raw mut *binding,
            &raw mut scope
        )
        .ok()?;
        let scope = named(SCOPES.of(self.constants.scopes, scope));
        Some(ControlVariable { variable: self.variable(index, &info), scope, value: None })
    }

    pub fn control_variables(&self) -> impl Iterator<Item = ControlVariable> {
        (0..self.control_count()).filter_map(|index| self.control_variable(index))
    }

    pub fn control_variable_named(&self, name: &str) -> Option<ControlVariable> {
        let (mut index, text) = (-1i32, std::ffi::CString::new(name).ok()?);
        call!(self, "cvar_get_index", text.as_ptr(), &raw mut index).ok()?;
        self.control_variable(index)
    }

    fn with_handle<T>(&self, variable: &Variable, work: impl FnOnce(usize, Layout) -> Answer<T>) -> Answer<T> {
        if variable.binding != "no_object" {
            return Err(format!("it belongs to an object, as {}", BINDINGS.in_full(&variable.binding)));
        }
        let (mut handle, mut count) = (0usize, 0i32);
        call!(self, "cvar_handle_alloc", variable.index, 0, &raw mut handle, &raw mut count)?;
        let result = self.layout(variable, count).and_then(|layout| work(handle, layout));
        let _ = call!(self, "cvar_handle_free", &raw mut handle);
        result
    }

    pub fn read(&self, variable: &Variable) -> Answer<String> {
        self.with_handle(variable, |handle, layout| {
            let mut room = layout.room(if layout.form == Form::Text { STRING_ROOM } else { 0 });
            call!(self, "cvar_read", handle, room.as_mut_ptr())?;
            Ok(layout.show(&room, &variable.enumeration))
        })
    }

    /// Returns the value as [`Self::read`] would spell it.
    pub fn write(&self, variable: &Variable, value: &str) -> Answer<String> {
        self.with_handle(variable, |handle, layout| {
            let room = layout.parse(value, &variable.enumeration)?;
            call!(self, "cvar_write", handle, room.as_ptr())?;
            Ok(layout.show(&room, &variable.enumeration))
        })
    }

    pub fn performance_variable(&self, index: i32) -> Option<PerformanceVariable> {
        let (mut info, [mut class, mut readonly, mut continuous, mut atomic]) = (Info::new(), [0i32; 4]);
        let Info { name, description, verbosity, binding, datatype, enumeration } = &mut info;
        call!(
            self,
            "pvar_get_info",
            index,
            name.room(),
            &raw mut name.length,
            &raw mut *verbosity,
            &raw mut class,
            &raw mut *datatype,
            &raw mut *enumeration,
            description.room(),
            &raw mut description.length,
            &raw mut *binding,
            &raw mut readonly,
            &raw mut continuous,
            &raw mut atomic
        )
        .ok()?;
        Some(PerformanceVariable {
            variable: self.variable(index, &info),
            class: named(CLASSES.of(self.constants.classes, class)),
            readonly: readonly != 0,
            continuous: continuous != 0,
            atomic: atomic != 0,
        })
    }

    pub fn performance_variables(&self) -> Vec<PerformanceVariable> {
        let mut count = 0i32;
        let _ = call!(self, "pvar_get_num", &raw mut count);
        (0..count).filter_map(|index| self.performance_variable(index)).collect()
    }

    /// One that belongs to a communicator is read for `MPI_COMM_WORLD`, if the process `has_world`.
    pub fn gauge(&self, known: &PerformanceVariable, has_world: bool) -> Answer<Gauge> {
        let (variable, world) = (&known.variable, self.comm_world);
        let object = match variable.binding.as_str() {
            _ if self.layout(variable, 0)?.form == Form::Text => return Err("it is no number".into()),
            "no_object" => std::ptr::null(),
            "mpi_comm" if has_world => &raw const world,
            other => return Err(format!("it belongs to an object, as {}", BINDINGS.in_full(other))),
        };
        let (mut session, mut handle, mut count) = (0usize, 0usize, 0i32);
        call!(self, "pvar_session_create", &raw mut session)?;
        let started =
            call!(self, "pvar_handle_alloc", session, variable.index, object, &raw mut handle, &raw mut count)
                .and_then(|()| if known.continuous { Ok(()) } else { call!(self, "pvar_start", session, handle) });
        if started.is_err() {
            let _ = call!(self, "pvar_session_free", &raw mut session);
        }
        started.and_then(|()| Ok(Gauge { session, handle, layout: self.layout(variable, count)? }))
    }

    pub fn measure(&self, gauge: &Gauge) -> Answer<Vec<f64>> {
        let mut room = gauge.layout.room(0);
        call!(self, "pvar_read", gauge.session, gauge.handle, room.as_mut_ptr())?;
        Ok(gauge.layout.numbers(&room))
    }

    pub fn release(&self, mut gauge: Gauge) {
        let _ = call!(self, "pvar_handle_free", gauge.session, &raw mut gauge.handle);
        let _ = call!(self, "pvar_session_free", &raw mut gauge.session);
    }

    /// Members that the library has dropped are left out.
    pub fn categories(&self) -> Vec<Category> {
        let mut count = 0i32;
        let _ = call!(self, "category_get_num", &raw mut count);
        let info = |index: i32| {
            let (mut name, mut text, mut sizes) = (Text::new(), Text::new(), [0i32; 3]);
            call!(
                self,
                "category_get_info",
                index,
                name.room(),
                &raw mut name.length,
                text.room(),
                &raw mut text.length,
                &raw mut sizes[0],
                &raw mut sizes[1],
                &raw mut sizes[2]
            )
            .ok()?;
            Some((name.string(), text.string(), sizes))
        };
        let category = |index: i32| {
            let (name, description, sizes) = info(index)?;
            let [mut control, mut performance, mut inner] = sizes.map(|size| vec![-1i32; size.max(0) as usize]);
            let _ = call!(self, "category_get_cvars", index, control.len(), control.as_mut_ptr());
            let _ = call!(self, "category_get_pvars", index, performance.len(), performance.as_mut_ptr());
            let _ = call!(self, "category_get_categories", index, inner.len(), inner.as_mut_ptr());
            let names = |indices: Vec<i32>, name: &dyn Fn(i32) -> Option<String>| {
                indices.into_iter().filter(|&index| index >= 0).filter_map(name).collect()
            };
            Some(Category {
                name,
                description,
                control_variables: names(control, &|index| Some(self.control_variable(index)?.variable.name)),
                performance_variables: names(performance, &|index| {
                    Some(self.performance_variable(index)?.variable.name)
                }),
                categories: names(inner, &|index| Some(info(index)?.0)),
            })
        };
        (0..count).filter_map(category).collect()
    }
}

fn named(name: Option<&str>) -> String {
    name.unwrap_or("unknown").into()
}
