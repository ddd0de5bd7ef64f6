//! A diagnosis for the terminal.

use super::{Diagnosis, Outcome};
use crate::report::problem::printable;

impl Diagnosis {
    pub fn text(&self) -> String {
        let mut lines = vec![format!("refat {} on Linux {}", self.refat, self.linux)];
        lines.extend(
            self.environment
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        lines.push(match &self.hip {
            Some(hip) => format!("HIP {}: {}", hip.version, hip.path),
            None => "HIP: not found".into(),
        });
        for library in &self.libraries {
            let place = library.path.as_deref().unwrap_or("not found");
            let is_broken = library.path.is_some() && !library.works;
            let fault = if is_broken {
                ", which does not start"
            } else {
                ""
            };
            lines.push(format!("  {}: {place}{fault}", library.package));
        }
        for gpu in &self.gpus {
            let advice = gpu
                .arch
                .map_or("not supported".into(), |it| format!("use --arch {it}"));
            lines.push(format!(
                "GPU {}: {} ({}): {advice}",
                gpu.number, gpu.name, gpu.target
            ));
            for check in &gpu.checks {
                let outcome = match check.outcome {
                    Outcome::Passed => "ok",
                    Outcome::Failed => "FAILED",
                    Outcome::NotRun => "not run",
                };
                let reason = check.reason.as_ref().map(|it| format!(": {it}"));
                lines.push(format!(
                    "  {outcome:7} {}{}",
                    check.name,
                    reason.unwrap_or_default()
                ));
            }
        }
        String::from_iter(lines.iter().map(|line| printable(line) + "\n"))
    }
}
