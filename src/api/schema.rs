//! What the API server checks: the scalar formats, and the finished CRDs.

use std::borrow::Cow;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, JSON};
use kube::CustomResourceExt;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::json;

use super::{RolloutAction, RolloutSequence};

/// A string format. It is a CEL rule, because a `pattern` cannot show a valid value.
macro_rules! format_of {
    ($name:ident, $max:expr, $pattern:expr, $message:expr $(, $more:expr)?) => {
        pub(super) struct $name;

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({
                    "type": "string",
                    "maxLength": $max,
                    "x-kubernetes-validations": [{
                        "rule": format!("self.matches(r'^{}$')", $pattern),
                        "message": $message,
                    } $(, $more)?],
                })
            }
        }
    };
}

const PROJECT: &str = r"(([a-z][a-z0-9.-]+:)?[a-z][a-z0-9-]{0,28}[a-z0-9]|[0-9]{1,19})";
// A one-digit minor is what YAML tools make of an unquoted 1.30.
const MINOR: &str = r"v?1\.[1-9][0-9]{1,2}";
const PATCH: &str = r"\.(0|[1-9][0-9]{0,3})";
const BUILD: &str = r"-gke\.[0-9]{1,9}";

fn immutable() -> serde_json::Value {
    json!({"rule": "self == oldSelf", "message": "cannot be changed; create a new object for another sequence"})
}

format_of!(HostProject, 100, PROJECT, "must be a project id or number, such as acme-rollouts", immutable());
format_of!(
    FleetProject,
    110,
    format!("(projects/)?{PROJECT}"),
    "must be a project id or number, such as projects/acme-dev"
);
format_of!(
    SequenceId,
    63,
    "[a-z]([a-z0-9-]*[a-z0-9])?",
    "must be lower-case letters, digits and hyphens, and start with a letter, such as main",
    immutable()
);
format_of!(
    Name,
    63,
    "[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?",
    "must be letters, digits, dots, hyphens and underscores, such as canary"
);
format_of!(
    ObjectName,
    253,
    "[a-z0-9]([a-z0-9.-]*[a-z0-9])?",
    "must be the name of a RolloutSequence in this namespace, such as main"
);
format_of!(
    RolloutId,
    128,
    "[A-Za-z0-9][A-Za-z0-9_.-]*",
    "must be a rollout's id as status.rollouts shows it, such as rollout-1, and not its full name"
);
format_of!(
    VersionText,
    32,
    format!("{MINOR}({PATCH}({BUILD})?)?"),
    r#"must be a GKE version in quotes, such as "1.30", "1.35.6" or "1.35.6-gke.1000""#
);
format_of!(ExactVersion, 32, format!("{MINOR}{PATCH}{BUILD}"), "must be an exact GKE version, such as 1.35.6-gke.1000");
format_of!(Duration, 32, "([0-9]{1,8}[dhms]){1,4}", "must be a duration in d, h, m and s, such as 30s, 2h or 1d12h");
format_of!(
    LabelValue,
    63,
    r"[\p{Ll}\p{Lo}\p{N}_-]*",
    "must be lower-case letters, digits, hyphens and underscores, such as platform"
);

pub(super) struct AnyVersion;

impl JsonSchema for AnyVersion {
    fn schema_name() -> Cow<'static, str> {
        "AnyVersion".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        // CEL is not run on a value of the wrong type, but `enum` is, and prints its values. All text
        // passes `maximum`, so only a number such as an unquoted 1.30 gets this advice.
        let advice = json!([{"enum": ["a GKE version in quotes, such as '1.30'"]}, {"maximum": 0}]);
        let mut schema = VersionText::json_schema(generator);
        schema.insert("anyOf".into(), advice);
        schema
    }
}

pub(super) struct Timestamp;

impl JsonSchema for Timestamp {
    fn schema_name() -> Cow<'static, str> {
        "Timestamp".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// Left open, so that a CRD older than the operator never prunes what the rules rest on.
pub(super) fn open_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// The CRDs, as `crds/` holds them.
pub fn crds() -> [CustomResourceDefinition; 2] {
    [RolloutSequence::crd(), RolloutAction::crd()].map(|mut crd| {
        let statuses = crd.spec.versions.iter_mut().filter_map(|version| {
            let root = version.schema.as_mut()?.open_api_v3_schema.as_mut()?;
            root.properties.as_mut()?.get_mut("status")
        });
        for status in statuses {
            // To kstatus, an object with no status is healthy. An unseen one is not.
            status.default = Some(JSON(json!({"observedGeneration": -1})));
            status.nullable = None;
        }
        crd
    })
}
