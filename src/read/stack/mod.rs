//! Timeouts, retries and limits as other systems spell them.

#[cfg(feature = "import")]
pub(crate) mod code;
#[cfg(feature = "import")]
mod deployment;
pub(crate) mod format_one;
#[cfg(feature = "import")]
mod formats;
#[cfg(feature = "import")]
pub(crate) mod hosts;
mod policy;
mod presets;
#[cfg(feature = "import")]
pub(crate) mod runtimes;
mod terms;

#[cfg(feature = "import")]
pub(crate) use deployment::{Basis, Build, Container, Deployment, Workload};
#[cfg(feature = "import")]
pub(crate) use formats::{Owners, Reader, names_of_formats, values_at_key};
pub use policy::Policy;
pub(crate) use policy::Pool;
pub(crate) use presets::{own_pool, preset};
pub(crate) use terms::{has_no_term, in_own_terms, own_key, own_value};

/// Refuses every file.
#[cfg(not(feature = "import"))]
pub(crate) struct Reader<'a>(std::marker::PhantomData<&'a crate::Files>);

#[cfg(not(feature = "import"))]
impl Reader<'_> {
    pub fn new(_: &crate::Files, _: bool) -> Self {
        Self(std::marker::PhantomData)
    }

    pub fn policies(&mut self, _: &[std::path::PathBuf]) -> Result<std::rc::Rc<[Policy]>, crate::Error> {
        Err(crate::Error::new(
            crate::ErrorKind::Io,
            "reading configuration files needs the `import` feature of tipover",
        ))
    }

    pub fn placed(&self, error: crate::Error) -> crate::Error {
        error
    }
}
