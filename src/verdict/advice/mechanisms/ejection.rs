//! Taking instances that keep failing out of the balancer.

use super::prelude::*;

pub(super) fn black_hole(facts: &Facts<'_>, service: ServiceAt<'_>) -> Flaw {
    /// How long an instance takes to fail when it does no work.
    const FAST: f64 = 0.001;
    let spec = service.spec;
    let usual = facts.idle[service.index].response;
    let others = spec.instances.as_f64() - 1.0;
    let share = usual / (usual + others * FAST);
    only_if(spec.balancer == Balancer::LeastConnections && !spec.ejects() && others > 0.0 && share > 0.5)?;
    let usual = Seconds::computed(usual);
    let share = about(share);
    let message = format!(
        "An instance of {service} that failed in 1 ms, against {usual}, would nearly always have the fewest \
         connections, and get up to {share} of the load."
    );
    service.flaw("ejection", message, "Eject an instance that keeps failing: ejection: ().")
}

pub(super) fn never_ejects(_: &Facts<'_>, service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> Flaw {
    let most = spec.ejection?.most;
    let instances = spec.most_instances();
    only_if(instances > 1.0 && !spec.ejects())?;
    let message =
        format!("One of the {instances} instances of {service} is more than {most}, so none is ever ejected.");
    service.flaw("ejection.most", message, format!("Raise it to {}%.", (100.0 / instances).ceil()))
}

pub(super) fn ejects_all(facts: &Facts<'_>, service @ ServiceAt { spec, index, .. }: ServiceAt<'_>) -> Flaw {
    let ejection = spec.ejection?;
    let each = facts.capacity[index] / spec.instances.as_f64();
    let panics = matches!(ejection.rule, EjectionRule::Envoy { panic_below, .. } if panic_below.get() > 0.0);
    only_if(spec.can_eject_all() && !panics && facts.plain[index] > each && ejection.after.as_f64() < each)?;
    let [load, each] = [facts.plain[index], each].map(Rate::computed);
    let lasts = ejection.lasts;
    let message = format!(
        "Every instance of {service} can be out at once, for {lasts}. The first to come back gets all {load}, can \
         serve {each}, and so is ejected again."
    );
    service.flaw("ejection", message, "Do not eject for overload: keep half of the instances in, or turn it off.")
}

pub(super) fn add(service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> Remedy {
    let action = format!("eject instances of {service} that keep failing");
    let (field, value) = match spec.ejection {
        None => ("ejection", "()".to_owned()),
        Some(_) => ("ejection.most", format!("{}%", (100.0 / spec.instances.as_f64()).ceil())),
    };
    remedy((spec.instances.get() > 1 && !spec.ejects()).then(|| service.set(field, value, action)))
}

/// Where all can be ejected: a higher bar, and a limit on how many. nginx has no such limit.
pub(super) fn temper(service @ ServiceAt { spec, .. }: ServiceAt<'_>) -> [Remedy; 2] {
    let ejection = spec.ejection.filter(|_| spec.can_eject_all());
    let bars = ejection
        .into_iter()
        .flat_map(|ejection| [10, 100, 1000].into_iter().filter(move |&bar| bar > ejection.after.get()));
    let later =
        |bar| service.set("ejection.after", bar, format!("eject an instance of {service} only after {bar} failures"));
    let never = ejection.map(|_| service.set("ejection", "none", format!("never eject an instance of {service}")));
    let shares = [50, 25].into_iter().filter(|_| ejection.is_some_and(|ejection| ejection.rule != EjectionRule::Nginx));
    let fewer =
        |share| service.set("ejection.most", format!("{share}%"), format!("eject at most {share}% of {service}"));
    [remedy(bars.map(later).chain(never)), remedy(shares.map(fewer))]
}
