//! The one error type, and its mapping to Halide's codes.

use crate::abi::Code;
use halide_ze_abi::halide_ze_cause_t::{self, *};
use ze_sys::Status;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    #[error("{call} returned {status}{}", advice(*status))]
    Driver { call: &'static str, status: Status },
    /// Takes the code of the operation that failed.
    #[error("{0}")]
    Failed(String),
    /// A mistake for which Halide has a code of its own.
    #[error("{1}")]
    Refused(Code, String),
    /// A failure that `halide_ze_last_error` has a name for. It takes the code of the operation.
    #[error("{1}")]
    Named(halide_ze_cause_t, String),
    /// A kernel that cannot run on this device. OpenCL has a code for each fault; Halide has none.
    #[error("{1}")]
    Kernel(KernelFault, String),
    #[error(
        "the buffer's only current copy was on a device that has been lost, or was to come from a \
         call that ran out of memory"
    )]
    ContentsLost,
    /// A code that needs no message: another runtime has sent one, or the caller expects the code.
    #[error("Halide error {0}")]
    Silent(i32),
    #[error("the process is exiting, and the driver or its compiler has ended")]
    Exiting,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KernelFault {
    /// The work-group has too many items, and can be neither split nor folded.
    GroupTooLarge,
    /// The same for one side of the work-group.
    GroupSideTooLong,
    TooManyGroups,
    LocalMemory,
    /// The compiler rejects the kernel, or the device lacks a type that it uses.
    NotBuilt,
}

impl KernelFault {
    #[cold]
    pub fn error(self, message: String) -> Error {
        Cause::Kernel(self, message).into()
    }
}

fn advice(status: Status) -> &'static str {
    match status {
        Status::ERROR_DEVICE_LOST | Status::ERROR_DEVICE_REQUIRES_RESET => {
            ": the device is lost; call halide_device_release to start afresh"
        }
        Status::ERROR_OUT_OF_DEVICE_MEMORY | Status::ERROR_OUT_OF_HOST_MEMORY => ": out of memory",
        _ => "",
    }
}

/// A cause, after what was being done. It is boxed to keep a successful `Result` small.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{}", .0.during, .0.cause)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    during: String,
    cause: Cause,
    /// The code of the step that failed, within a larger operation.
    step: Option<Code>,
}

impl From<Cause> for Error {
    #[cold]
    fn from(cause: Cause) -> Error {
        Error(Box::new(Details { during: String::new(), cause, step: None }))
    }
}

impl Error {
    pub fn cause(&self) -> &Cause {
        &self.0.cause
    }

    #[cold]
    pub fn during(mut self, what: impl std::fmt::Display) -> Error {
        self.0.during.insert_str(0, &format!("{what}: "));
        self
    }

    /// Gives the error the code of a step inside a larger operation, unless it has its own.
    pub fn coded(mut self, code: Code) -> Error {
        self.0.step.get_or_insert(code);
        self
    }

    pub fn status(&self) -> Option<Status> {
        match self.cause() {
            Cause::Driver { status, .. } => Some(*status),
            _ => None,
        }
    }

    pub fn is_out_of_memory(&self) -> bool {
        use Status as S;
        matches!(self.status(), Some(S::ERROR_OUT_OF_DEVICE_MEMORY | S::ERROR_OUT_OF_HOST_MEMORY))
    }

    pub fn is_device_lost(&self) -> bool {
        use Status as S;
        matches!(self.status(), Some(S::ERROR_DEVICE_LOST | S::ERROR_DEVICE_REQUIRES_RESET))
    }

    pub fn is_exiting(&self) -> bool {
        matches!(self.cause(), Cause::Exiting)
    }

    /// Whether the same call could succeed later, so that the failure says nothing of its arguments.
    pub fn may_pass(&self) -> bool {
        self.is_out_of_memory() || self.is_device_lost()
    }

    /// What `halide_ze_last_error` calls it.
    pub fn public_cause(&self) -> halide_ze_cause_t {
        match self.cause() {
            Cause::Named(cause, _) => *cause,
            Cause::Driver { .. } if self.is_out_of_memory() => HALIDE_ZE_CAUSE_OUT_OF_MEMORY,
            Cause::Driver { .. } if self.is_device_lost() => HALIDE_ZE_CAUSE_DEVICE_LOST,
            Cause::Driver { .. } => HALIDE_ZE_CAUSE_DRIVER,
            Cause::Kernel(..) => HALIDE_ZE_CAUSE_KERNEL,
            Cause::ContentsLost => HALIDE_ZE_CAUSE_DEVICE_LOST,
            Cause::Exiting => HALIDE_ZE_CAUSE_EXITING,
            Cause::Failed(_) | Cause::Refused(..) | Cause::Silent(_) => HALIDE_ZE_CAUSE_OTHER,
        }
    }

    /// The same cause, in other words.
    pub fn reworded(&self, message: String) -> Error {
        Cause::Named(self.public_cause(), message).into()
    }

    /// Halide's code for this error in an operation whose own failure code is `operation`.
    pub fn code(&self, operation: Code) -> i32 {
        match self.cause() {
            Cause::Refused(code, _) => *code as i32,
            Cause::Silent(code) => *code,
            _ => self.0.step.unwrap_or(operation) as i32,
        }
    }
}

/// `failure!("…")` makes a [`Cause::Failed`], `failure!(Code => "…")` a [`Cause::Refused`], and
/// `failure!(HALIDE_ZE_CAUSE_X: "…")` a [`Cause::Named`].
macro_rules! failure {
    ($cause:ident: $($text:tt)+) => {
        $crate::error::Error::from($crate::error::Cause::Named(
            halide_ze_abi::halide_ze_cause_t::$cause,
            format!($($text)+),
        ))
    };
    ($code:ident => $($text:tt)+) => {
        $crate::error::Error::from($crate::error::Cause::Refused(
            $crate::abi::Code::$code,
            format!($($text)+),
        ))
    };
    ($($text:tt)+) => {
        $crate::error::Error::from($crate::error::Cause::Failed(format!($($text)+)))
    };
}

macro_rules! fail {
    ($($failure:tt)+) => {
        return Err($crate::error::failure!($($failure)+))
    };
}

pub(crate) use {fail, failure};
