//! The instructions by which threads work together.

use super::Decoder;
use super::access::SCOPES;
use super::statement::{Result, Statement, refuse};
use crate::engine::parse::syntax::Operand;
use crate::engine::program::{
    Action, Barrier, Collective, CollectiveKind, Reduction, Shuffle, Tally,
};
use crate::engine::registers::{Width, lanes};
use crate::engine::types::Type;

const SHUFFLES: [(&str, Shuffle); 4] = [
    ("up", Shuffle::Up),
    ("down", Shuffle::Down),
    ("bfly", Shuffle::Butterfly),
    ("idx", Shuffle::Index),
];
const VOTES: [(&str, CollectiveKind); 4] = [
    ("all", CollectiveKind::All),
    ("any", CollectiveKind::Any),
    ("uni", CollectiveKind::Uniform),
    ("ballot", CollectiveKind::Ballot),
];
const MATCHES: [(&str, CollectiveKind); 2] =
    [("any", CollectiveKind::MatchAny), ("all", CollectiveKind::MatchAll)];
const TALLIES: [(&str, Tally); 3] =
    [("popc", Tally::Count), ("and", Tally::All), ("or", Tally::Any)];

impl Decoder<'_> {
    pub(super) fn barrier(&mut self, s: &mut Statement<'_>) -> Result {
        if s.take("warp") {
            s.require(&[("sync", ())])?;
            let [members] = s.exactly()?;
            return self.emit_collective(
                CollectiveKind::Sync,
                &Operand::Ignored,
                Type::U32,
                &[],
                Type::U32,
                members,
            );
        }
        s.take("cta");
        let is_aligned = s.take("aligned") || s.opcode == "bar";
        let mut operands = s.operands;
        let mut tally = None;
        let mut waits = true;
        if s.take("red") {
            let kind = s.require(&TALLIES)?;
            let ty = s.type_that(|ty| {
                ty == if kind == Tally::Count { Type::U32 } else { Type::PREDICATE }
            })?;
            let [target, middle @ .., predicate] = operands else {
                refuse!("it has too few operands")
            };
            tally =
                Some((kind, self.target(target, ty)?, self.source(predicate, Type::PREDICATE)?));
            operands = middle;
        } else {
            waits = s.require(&[("sync", true), ("arrive", false)])?;
        }
        let (id, threads) = match operands {
            [id] if waits => (id, None),
            [id, threads] => (id, Some(self.source(threads, Type::U32)?)),
            _ => refuse!("its operands have a form that is not supported"),
        };
        let id = self.source(id, Type::U32)?;
        self.emit(Action::Barrier(Box::new(Barrier { id, threads, waits, is_aligned, tally })));
        Ok(())
    }

    pub(super) fn fence(&mut self, s: &mut Statement<'_>) -> Result {
        s.take_any(&["sc", "acq_rel", "acquire", "release"]);
        if s.take_any(&SCOPES).is_none() {
            s.require(&[("gl", ())])?;
        }
        self.emit(Action::Fence);
        Ok(())
    }

    pub(super) fn collective(&mut self, s: &mut Statement<'_>) -> Result {
        let has_word = |ty: Type| ty.bits == 32;
        if s.opcode == "activemask" {
            let ty = s.type_that(has_word)?;
            let [target] = self.alike(s, ty)?;
            self.emit(Action::Compute(Box::new(move |registers| {
                let mask = registers.active();
                lanes(mask).for_each(|lane| registers.set(target, lane, mask.into()));
            })));
            return Ok(());
        }
        s.require(&[("sync", ())])?;
        let [target, sources @ .., members] = s.operands else {
            refuse!("it has too few operands")
        };
        let (kind, result, source) = match (s.opcode, sources.len()) {
            ("shfl", 3) => {
                let ty = s.type_that(has_word)?;
                (CollectiveKind::Shuffle(s.require(&SHUFFLES)?), ty, ty)
            }
            ("vote", 1) => {
                let kind = s.require(&VOTES)?;
                let bits = if kind == CollectiveKind::Ballot { 32 } else { 1 };
                (kind, s.type_that(|ty| ty.bits == bits)?, Type::PREDICATE)
            }
            ("match", 1) => (s.require(&MATCHES)?, Type::U32, s.type_that(|ty| ty.bits >= 32)?),
            ("redux", 1) => {
                let ty = s.type_that(|ty| has_word(ty) && ty.is_integer())?;
                (CollectiveKind::Reduce(s.require(&Reduction::NAMES)?, ty), ty, ty)
            }
            _ => refuse!("its operands have a form that is not supported"),
        };
        self.emit_collective(kind, target, result, sources, source, members)
    }

    fn emit_collective(
        &mut self,
        kind: CollectiveKind,
        target: &Operand,
        result_type: Type,
        operands: &[Operand],
        operand_type: Type,
        members: &Operand,
    ) -> Result {
        let mut sources = [self.rows.constant(Width::Narrow, 0); 3];
        for (source, operand) in sources.iter_mut().zip(operands) {
            *source = self.source(operand, operand_type)?;
        }
        let members = self.source(members, Type::U32)?;
        let targets = self.target_and_flag(target, result_type)?;
        self.emit(Action::Collective(Box::new(Collective { kind, members, sources, targets })));
        Ok(())
    }
}
