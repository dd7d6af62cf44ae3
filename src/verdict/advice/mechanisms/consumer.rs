//! Consumers of a broker's queue.

use super::prelude::*;

pub(super) fn no_dead_letter(_: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    only_if(service.spec.consumer?.dead_letter_after.is_none())?;
    let message = format!(
        "A message that crashes {service} is the first that it takes after each restart, every {}, for ever.",
        service.spec.startup
    );
    service.flaw("consumer.dead_letter_after", message, "Set it aside after about 3 tries.")
}

pub(super) fn dead_letters(service: ServiceAt<'_>) -> Remedy {
    let lacking = service.spec.consumer.filter(|consumer| consumer.dead_letter_after.is_none());
    let field = "consumer.dead_letter_after";
    remedy(lacking.map(|_| service.set(field, 3, format!("have {service} set a message aside after 3 tries"))))
}
