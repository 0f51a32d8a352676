//! How commands are named in queries, errors and profiles.

use std::fmt;
use std::sync::Arc;

use super::Flow;
use super::{Action, Operation};
use crate::backend::Fault;
use crate::error::Error;
use crate::graph::Node;

/// What a command does. Each kind is made by the [`Command`](crate::Command) function of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum NodeKind {
    Empty,
    Barrier,
    Kernel,
    Copy,
    CopyRegion,
    Fill,
    Upload,
    Prefetch,
    Advise,
    HostTask,
    Native,
    SubGraph,
    If,
    Switch,
    Repeat,
    While,
}

impl fmt::Display for NodeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Empty => "empty",
            Self::Barrier => "barrier",
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::CopyRegion => "region copy",
            Self::Fill => "fill",
            Self::Upload => "upload",
            Self::Prefetch => "prefetch",
            Self::Advise => "advice",
            Self::HostTask => "host task",
            Self::Native => "native command",
            Self::SubGraph => "sub-graph",
            Self::If => "if",
            Self::Switch => "switch",
            Self::Repeat => "repeat",
            Self::While => "while",
        })
    }
}

/// Which command is meant.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeInfo {
    /// Its node, unless it ran eagerly. In a sub-graph or a body, it is a node of that graph.
    pub node: Option<Node>,
    /// What it does.
    pub kind: NodeKind,
    /// Its label.
    pub label: Option<Arc<str>>,
    /// The name of the kernel that it launches.
    pub kernel: Option<Arc<str>>,
}

impl fmt::Display for NodeInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        match (&self.kernel, &self.label) {
            (Some(kernel), Some(label)) => write!(f, " {kernel:?} labelled {label:?}")?,
            (Some(name), None) | (None, Some(name)) => write!(f, " {name:?}")?,
            (None, None) => {}
        }
        self.node.map_or(Ok(()), |node| write!(f, " (node {})", node.index()))
    }
}

impl Action {
    pub fn kind(&self) -> NodeKind {
        match self {
            Self::Empty => NodeKind::Empty,
            Self::Barrier => NodeKind::Barrier,
            Self::Launch(_) => NodeKind::Kernel,
            Self::Copy { .. } => NodeKind::Copy,
            Self::CopyRegion(_) => NodeKind::CopyRegion,
            Self::Fill { .. } => NodeKind::Fill,
            Self::Upload { .. } => NodeKind::Upload,
            Self::Prefetch(_) => NodeKind::Prefetch,
            Self::Advise(..) => NodeKind::Advise,
            Self::Host(_) => NodeKind::HostTask,
            Self::Native(_) => NodeKind::Native,
            Self::SubGraph(_) => NodeKind::SubGraph,
            Self::Control(control) => match control.flow {
                Flow::If => NodeKind::If,
                Flow::Switch => NodeKind::Switch,
                Flow::Repeat { .. } => NodeKind::Repeat,
                Flow::While { .. } => NodeKind::While,
            },
        }
    }
}

impl Operation {
    pub fn info(&self) -> NodeInfo {
        let kernel = match &self.action {
            Action::Launch(launch) => Some(launch.kernel.0.name.clone()),
            _ => None,
        };
        NodeInfo { node: self.node, kind: self.action.kind(), label: self.label.clone(), kernel }
    }

    /// Pins an error on this command, or on one of the `others` that a driver ran with it.
    #[cold]
    pub fn blame(&self, others: usize, cause: impl Into<Error>) -> Error {
        let cause = match cause.into() {
            Error::Driver(Fault::AtStep(_, fault)) => Error::Driver(*fault),
            cause => cause,
        };
        Error::Node { node: Box::new(self.info()), others, cause: Box::new(cause) }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}
