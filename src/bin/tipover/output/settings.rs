//! Values for a model, as a script reads them and as a person pastes them.

use tipover::Setting;

use super::Value;

impl From<&[Setting]> for Value {
    fn from(settings: &[Setting]) -> Self {
        let flag = |setting: &Setting| {
            let text = setting.to_string();
            let is_plain = text.chars().all(|c| c.is_alphanumeric() || "._-=/%".contains(c));
            if is_plain { format!("--set {text}") } else { format!("--set '{}'", text.replace('\'', r"'\''")) }
        };
        let json = settings.iter().map(|setting| (setting.path(), setting.value())).collect();
        Self { json, text: settings.iter().map(flag).collect::<Vec<_>>().join(" ") }
    }
}
