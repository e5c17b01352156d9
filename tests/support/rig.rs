//! What most tests start from.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use super::{Cluster, Hub, Launch, Namespace, is_true};

/// A namespace and an emulator. It has the methods of its [`Namespace`].
pub struct Rig {
    pub namespace: Namespace,
    pub hub: Hub,
    token: String,
}

impl Rig {
    /// In the shared cluster, with the default emulator.
    pub fn start() -> Self {
        Self::with_hub(Hub::start())
    }

    pub fn with_hub(hub: Hub) -> Self {
        Self::new(&Cluster::shared(), hub)
    }

    pub fn new(cluster: &Arc<Cluster>, hub: Hub) -> Self {
        let namespace = Namespace::create(cluster);
        let name = format!("rollseq-{}", namespace.name);
        let account = ["--show-only=templates/serviceaccount.yaml", "--show-only=templates/rbac.yaml"];
        let template = ["template", &name, "charts/rollseq", "-n", &namespace.name, "--set=crds.enabled=false"];
        let manifests = cluster.helm(&[&template[..], &account].concat()).ok();
        namespace.kubectl_with_input(&["create", "--validate=false", "-f", "-"], &manifests).ok();
        Self::installed(namespace, &name, hub)
    }

    /// For a namespace that already has the operator's service account and roles.
    pub fn installed(namespace: Namespace, service_account: &str, hub: Hub) -> Self {
        let token = namespace.kubectl(&["create", "token", service_account]).ok().trim().to_owned();
        Self { namespace, hub, token }
    }

    /// An operator for this namespace and emulator, yet to be started. There may be several.
    pub fn operator(&self) -> Launch {
        self.cluster_wide_operator().watch(&self.namespace)
    }

    /// As installed in production. In the shared cluster it would disturb the other tests.
    pub fn cluster_wide_operator(&self) -> Launch {
        Launch::new(&self.namespace, &self.token, &self.hub)
    }

    /// For a stopped clock: steps it by a second at a time until the object is `Ready`.
    #[track_caller]
    pub fn advance_until_ready(&self, object: &str) -> Value {
        self.wait_status(object, "Ready", |status| {
            let ready = is_true(status, "Ready");
            if !ready {
                self.hub.advance("1s");
            }
            ready
        })
    }

    /// Another namespace in the same cluster, as for a tenant.
    pub fn other_namespace(&self) -> Namespace {
        Namespace::create(&self.cluster)
    }
}

impl Deref for Rig {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}
