//! Kubernetes access, as kubectl finds it.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use clap::Args;
use kube::{
    Api, Client, Config, Resource, ResourceExt,
    api::{ApiResource, DynamicObject},
    config::{KubeConfigOptions, Kubeconfig},
};

use crate::{api::RolloutSequence, controller, kubernetes, text::list};

#[derive(Debug, Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct Connection {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = controller::namespace)]
    pub namespace: Option<String>,

    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,

    /// The kubeconfig to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

pub struct Cluster {
    pub client: Client,
    /// From `-n`, or else the context's.
    pub namespace: String,
}

impl Connection {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let config = self.config().await.context("no Kubernetes access")?;
        let namespace = self.namespace.clone().unwrap_or(config.default_namespace.clone());
        Ok(Cluster { client: kubernetes::client(config)?, namespace })
    }

    async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Ok(match &self.kubeconfig {
            Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            None if self.context.is_some() => Config::from_kubeconfig(&options).await?,
            None => Config::infer().await?,
        })
    }

    /// The flags that take a suggested command to the same cluster.
    pub fn flags(&self) -> Vec<String> {
        let kubeconfig = self.kubeconfig.as_ref().map(|path| path.display().to_string());
        let given = [("--context", self.context.clone()), ("--kubeconfig", kubeconfig)];
        given.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", quote(&value?)))).collect()
    }
}

/// One word for a shell.
pub fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@=".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

impl Cluster {
    /// Objects as they are stored, so that one which cannot be decoded hides no other.
    pub fn stored<K: Resource<DynamicType = ()>>(&self, namespace: Option<&str>) -> Api<DynamicObject> {
        let resource = ApiResource::erase::<K>(&());
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        }
    }

    /// The sequence of this name, or else the namespace's only one.
    pub async fn sequence(&self, name: Option<&str>) -> anyhow::Result<RolloutSequence> {
        let api = self.stored::<RolloutSequence>(Some(&self.namespace));
        let mut found = api.list(&by_name(name)).await.map_err(explain)?.items;
        match found.len() {
            0 => bail!(no_sequence(name, Some(&self.namespace))),
            1 => Ok(found.remove(0).try_parse()?),
            _ => bail!("name one of these sequences: {}", list(found.iter().map(ResourceExt::name_any))),
        }
    }
}

pub fn by_name(name: Option<&str>) -> kube::api::ListParams {
    kube::api::ListParams { field_selector: name.map(|name| format!("metadata.name={name}")), ..Default::default() }
}

/// For a flag: what can be an object's name, and so is safe in a selector.
pub fn object_name(text: &str) -> Result<String, &'static str> {
    let valid =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c));
    valid.then(|| text.to_owned()).ok_or("must be the name of a RolloutSequence, such as main")
}

pub fn no_sequence(name: Option<&str>, namespace: Option<&str>) -> String {
    let name = name.map(|name| format!(" {name}")).unwrap_or_default();
    match namespace {
        Some(namespace) => {
            format!("Namespace {namespace} has no RolloutSequence{name}. Try -n, or status -A.")
        }
        None => format!("The cluster has no RolloutSequence{name}."),
    }
}

/// The API server's own words, without the structure around them.
pub fn explain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) if status.code == 404 => {
            anyhow!("this cluster has no rollseq CRDs; is the context right?")
        }
        kube::Error::Api(status) => anyhow!("{}", status.message),
        other => anyhow::Error::new(other).context("cannot reach Kubernetes"),
    }
}
