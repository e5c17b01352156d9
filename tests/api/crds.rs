use std::{env, fs, path::Path};

#[test]
fn the_crds_folder_is_up_to_date() {
    for crd in rollseq::api::crds() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("crds/{}.yaml", crd.spec.names.plural));
        let generated =
            format!("# Generated from src/api by `make generate`.\n{}", serde_saphyr::to_string(&crd).unwrap());
        if env::var_os("ROLLSEQ_GENERATE").is_some() {
            fs::write(&path, &generated).unwrap();
        }
        assert!(fs::read_to_string(&path).unwrap() == generated, "{} is stale: run `make generate`", path.display());
    }
}
