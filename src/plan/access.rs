//! Rule 10: a namespace uses Google only as the operator's configuration says.

use std::fmt::Display;

use super::{pass::Pass, read_back, spelling, verdict::Verdict};
use crate::{
    api::{Reason, bare_project},
    hub::Sequence,
    text::list,
};

/// The namespace is served, and may use the host project.
pub fn check_host(pass: &Pass<'_>) -> Result<(), Verdict> {
    check_project(pass, "spec.project", &pass.spec.project)
}

/// The same for every project in the spec.
pub fn check_spec(pass: &Pass<'_>) -> Result<(), Verdict> {
    check_host(pass)?;
    for (index, stage) in pass.spec.stages.iter().enumerate() {
        for project in &stage.fleet_projects {
            check_project(pass, format_args!("spec.stages[{index}].fleetProjects"), bare_project(project))?;
        }
    }
    Ok(())
}

fn check_project(pass: &Pass<'_>, field: impl Display, project: &str) -> Result<(), Verdict> {
    let namespace = pass.input.object.metadata.namespace.as_deref().unwrap_or_default();
    match pass.input.grant.map(|grant| &grant.projects) {
        None => Err(Verdict::stalled(
            Reason::NamespaceNotServed,
            format!(
                "The operator does not serve namespace {namespace}. Move the object to the operator's own namespace, \
                 or add {namespace} to tenants in its configuration."
            ),
        )),
        Some(Some(allowed)) if allowed.iter().all(|allowed| allowed != project) => Err(Verdict::stalled(
            Reason::ProjectNotAllowed,
            format!("{field}: namespace {namespace} may not use {project}. Its projects are: {}.", list(allowed)),
        )),
        Some(_) => Ok(()),
    }
}

/// The same for the fleets that the sequence has on Hub, since any write would affect them.
pub fn check_hub(pass: &Pass<'_>, sequence: &Sequence) -> Result<(), Verdict> {
    let Some(allowed) = pass.input.grant.and_then(|grant| grant.projects.as_ref()) else { return Ok(()) };
    let all_allowed =
        |projects: &str| projects.split(',').all(|project| allowed.iter().any(|allowed| allowed == project));
    let echoes = [pass.records.echoes.clone(), read_back::likely_echoes(pass, sequence)].concat();
    let within = |stage| {
        let projects = spelling::stage_key(stage).projects;
        all_allowed(&projects) || echoes.iter().any(|echo| echo.echoed == projects && all_allowed(&echo.sent))
    };
    if sequence.config.stages.iter().all(within) {
        return Ok(());
    }
    Err(Verdict::stalled(
        Reason::ProjectNotAllowed,
        "The sequence on Hub has a fleet that is not among this namespace's projects, so it is left alone. Where Hub \
         shows projects by number, list the numbers too in the operator's configuration.",
    ))
}
