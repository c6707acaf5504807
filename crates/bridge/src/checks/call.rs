//! A call to a driver, as a value that can be looked at and passed on.

use crate::argument::Lift;
use crate::result::Result;
use std::any::Any;
use std::ffi::{c_char, c_void};
use ze_sys::*;

macro_rules! calls {
    ($($table:ident[$index:literal] since $minor:literal: $name:ident($($arg:ident: $type:ty),*);)*) => {
        #[derive(Clone, Copy)]
        #[allow(non_camel_case_types, clippy::enum_variant_names, reason = "the calls keep their C names")]
        pub enum Call {
            $($name { $($arg: <$type as Lift>::Safe),* },)*
        }

        impl Call {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Call::$name { .. } => stringify!($name),)*
                }
            }

            /// The arguments of type `T`, with their names in the list of functions.
            pub fn arguments<T: Any + Copy>(&self) -> Vec<(&'static str, T)> {
                let of_type = |(name, value): &(&'static str, &dyn Any)| {
                    Some((*name, *value.downcast_ref()?))
                };
                match self {
                    $(Call::$name { $($arg),* } => {
                        [$((stringify!($arg), $arg as &dyn Any)),*].iter().filter_map(of_type).collect()
                    })*
                }
            }

            pub fn forward(self, api: &Api) -> Result {
                let status = match self {
                    // SAFETY: these are a client's own arguments, which it has vouched for.
                    $(Call::$name { $($arg),* } => unsafe { (api.$name)($(Lift::lower($arg)),*) },)*
                };
                if status == Status::SUCCESS { Ok(()) } else { Err(status) }
            }
        }
    };
}

for_each_function!(calls);

impl Call {
    pub fn is_release(&self) -> bool {
        self.name().ends_with("Destroy") || matches!(self, Call::zeMemFree { .. })
    }
}
