//! Rule 10: a namespace uses Google only as the operator's configuration says.

use kube::ResourceExt;

use super::{pass::Pass, read_back, spelling, verdict::Verdict};
use crate::{
    api::{Reason, bare_project},
    hub::Sequence,
    text::list,
};

/// Before any Hub call: the namespace is served, and may use every project in the spec.
pub fn check_spec(pass: &Pass<'_>) -> Result<(), Verdict> {
    let namespace = pass.input.object.namespace().unwrap_or_default();
    let Some(grant) = pass.input.grant else {
        return Err(Verdict::stalled(
            Reason::NamespaceNotServed,
            format!(
                "The operator does not serve namespace {namespace}. Move the object to the operator's own namespace, \
                 or add {namespace} to tenants in its configuration."
            ),
        ));
    };
    let Some(allowed) = &grant.projects else { return Ok(()) };
    let fleets = pass.spec.stages.iter().enumerate().flat_map(|(index, stage)| {
        stage.fleet_projects.iter().map(move |project| (format!("spec.stages[{index}].fleetProjects"), project))
    });
    let mut used = [("spec.project".to_owned(), &pass.spec.project)].into_iter().chain(fleets);
    match used.find(|(_, project)| !allowed.iter().any(|allowed| allowed == bare_project(project))) {
        None => Ok(()),
        Some((field, project)) => Err(Verdict::stalled(
            Reason::ProjectNotAllowed,
            format!(
                "{field}: namespace {namespace} may not use {}. Its projects are: {}.",
                bare_project(project),
                list(allowed)
            ),
        )),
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
