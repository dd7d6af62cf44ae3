//! Values for a model, as a script reads them and as a person pastes them.

use tipover::Setting;

use super::Value;

/// As one word of a shell's command line.
pub fn for_shell(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "._-=/%".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

impl From<&[Setting]> for Value {
    fn from(settings: &[Setting]) -> Self {
        let flag = |setting: &Setting| format!("--set {}", for_shell(&setting.to_string()));
        let json = settings.iter().map(|setting| (setting.path(), setting.value())).collect();
        Self { json, text: settings.iter().map(flag).collect::<Vec<_>>().join(" ") }
    }
}
