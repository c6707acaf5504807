//! What tells one launch of a kernel from another, as far as its forms are concerned.

use halide_ze_compiler::{Form, Knowledge, Launch, Mapping, Tuning};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub launch: Launch,
    /// A buffer's address is no multiple of [`Tuning::ALIGNMENT`].
    pub unaligned: bool,
}

impl Site {
    /// The number of work-items, which stands in for the amount of work.
    pub fn items(&self) -> f64 {
        self.launch.groups.iter().chain(&self.launch.group).map(|&side| f64::from(side)).product()
    }

    pub fn form(&self, tuning: &Arc<Tuning>) -> Form {
        let mapping = Mapping::Tuned(tuning.clone());
        Form { mapping, unaligned: self.unaligned, ..Form::default() }
    }
}

/// The launches that one contest decides: those that agree with a site in all that its forms know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub knowledge: Knowledge,
    pub site: Site,
}

impl Scope {
    pub fn new(knowledge: Knowledge, site: &Site) -> Scope {
        Scope { knowledge, site: site.clone() }
    }

    pub fn covers(&self, site: &Site) -> bool {
        match self.knowledge {
            Knowledge::Sizes => self.site == *site,
            Knowledge::Group => {
                self.site.unaligned == site.unaligned && self.site.launch.group == site.launch.group
            }
        }
    }

    pub fn is(&self, knowledge: Knowledge, site: &Site) -> bool {
        self.knowledge == knowledge && self.covers(site)
    }
}
