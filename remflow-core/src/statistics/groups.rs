//! Reads the attributes that groups of rows are named after, such as `sender.office`.

use super::Statistics;
use crate::data::{Covariates, Labels, Side, Table, Variable};
use crate::design::{Factor, Group, GroupAttribute, Part};
use crate::support::{Result, listed, quoted, refuse};

impl Statistics {
    /// The group with the values of its attributes, unless it does not apply to these rows.
    pub(crate) fn resolved(&self, group: &Group) -> Result<Group> {
        group.check(self)?;
        let mut resolved = group.clone();
        for (factor, attribute) in group.factors().iter().zip(&mut resolved.attributes) {
            let Some(attribute) = attribute else { continue };
            let sides: &[Side] = match (factor, self.part()) {
                (Factor::Sender, _) | (_, Part::Sender) => &[Side::Sender],
                (Factor::Receiver, _) | (_, Part::Receiver | Part::Set) => &[Side::Receiver],
                _ => &Side::BOTH,
            };
            let mut tables = self.provenance().specs.iter().flat_map(|it| &it.options.attr_actors);
            match tables.next() {
                Some(Covariates::Table(table)) if table.ids.len() == 1 => {
                    self.read(attribute, table, sides)?
                }
                _ => refuse!(
                    "the group '{group}' needs attr_actors= of remstats, with a column {}",
                    quoted(&attribute.name)
                ),
            }
        }
        Ok(resolved)
    }

    fn read(&self, attribute: &mut GroupAttribute, table: &Table, sides: &[Side]) -> Result<()> {
        let (name, (variable, length)) =
            (quoted(&attribute.name), table.variable(&attribute.name)?);
        let numbers;
        let (values, levels) = match variable {
            Variable::Text(labels) => {
                (labels, labels.levels(labels.used(0..length)).names().to_vec())
            }
            Variable::Numbers(values) => {
                numbers = Labels::from_options(
                    values.iter().map(|it| (!it.is_nan()).then_some(it + 0.0)),
                );
                (&numbers, numbers.levels(numbers.used(0..length)).names().to_vec())
            }
            Variable::Unreadable(reason) => refuse!("{reason}"),
        };
        let codes = rustc_hash::FxHashMap::from_iter(levels.iter().map(String::as_str).zip(0..));
        for history in self.history().runs() {
            let mut own = vec![None; history.actors().len()];
            for &side in sides {
                let ids = table.ids[0].ids_on(history.actor_ids(), side);
                for row in table.rows_for(history.membership(), length) {
                    let (Some(actor), Some(code)) = (ids[row], values.get(row).map(|it| codes[it]))
                    else {
                        continue;
                    };
                    if own[actor as usize].replace(code).is_some_and(|before| before != code) {
                        refuse!(
                            "{}: an actor has a second value of {name}, and a group needs one that never changes",
                            table.source.row(row)
                        );
                    }
                }
            }
            let is_read = |actor: &u32| {
                sides.iter().any(|&side| history.riskset().mode(side).contains(actor))
            };
            let lacking = (0..own.len() as u32)
                .filter(|actor| is_read(actor) && own[*actor as usize].is_none());
            let lacking = Vec::from_iter(lacking.map(|actor| &history.actors()[actor as usize]));
            if !lacking.is_empty() {
                refuse!(
                    "attr_actors has no value of {name} for {}, and a group needs one for each actor",
                    listed(lacking)
                );
            }
            attribute.of_actors.extend(own.into_iter().map(|code| code.unwrap_or(0)));
        }
        attribute.labels = levels;
        Ok(())
    }
}
