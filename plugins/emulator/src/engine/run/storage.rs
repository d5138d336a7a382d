//! A warp's registers and local memory, and what they hold at its start.

use super::Grid;
use crate::control::{Settings, Unset};
use crate::engine::program::Input;
use crate::engine::registers::{LANES, Mask, Registers};

pub(super) struct Storage {
    pub(super) registers: Registers,
    /// The local memory of each lane in turn.
    pub(super) local: Vec<u8>,
}

/// What fills this `part` of a kernel's own memory at first.
pub(super) fn marker_of(settings: &Settings, part: &Unset) -> [u8; 8] {
    let is_part_of_all = settings.poisoned == Unset::KernelMemory && *part != Unset::AbsentLanes;
    if is_part_of_all || settings.poisoned == *part { settings.marker } else { [0; 8] }
}

pub(super) fn fill(bytes: &mut [u8], marker: [u8; 8]) {
    let (words, rest) = bytes.as_chunks_mut();
    words.fill(marker);
    rest.copy_from_slice(&marker[..rest.len()]);
}

/// One of the three coordinates of the item at `index` of a block or a grid.
fn coordinate(index: u64, sides: [u32; 3], side: usize) -> u64 {
    let stride: u64 = sides[..side].iter().copied().map(u64::from).product();
    index / stride % u64::from(sides[side])
}

impl Grid<'_> {
    /// The bytes of local memory from one lane's to the next.
    pub(super) fn local_stride(&self) -> usize {
        self.kernel.local.bytes.next_multiple_of(8)
    }

    /// The storage for a warp that is about to start.
    pub(super) fn storage_for(&mut self, block: u64, warp: usize) -> Storage {
        let mut storage = self.spare.pop().unwrap_or_else(|| self.new_storage());
        let launch = self.launch;
        fill(&mut storage.local, marker_of(launch.settings, &Unset::Local));
        let registers = &mut storage.registers;
        let unset = u64::from_le_bytes(marker_of(launch.settings, &Unset::Registers));
        for &row in &self.kernel.lasting_rows {
            registers.fill(row, unset);
        }
        for &(row, input) in &self.kernel.warp_inputs {
            match input {
                Input::Block(side) => registers.fill(row, coordinate(block, launch.grid, side)),
                Input::Warp => registers.fill(row, warp as u64),
                Input::Thread(side) if side > 0 && launch.block[side] == 1 => {}
                // Most blocks are one row, which needs no division.
                Input::Thread(0) if launch.block[1..] == [1, 1] => {
                    for lane in 0..LANES {
                        registers.set(row, lane, (warp * LANES + lane) as u64);
                    }
                }
                Input::Thread(side) => {
                    for lane in 0..LANES {
                        let thread = (warp * LANES + lane) as u64;
                        registers.set(row, lane, coordinate(thread, launch.block, side));
                    }
                }
                _ => {}
            }
        }
        storage
    }

    /// Storage with the inputs that are the same for every warp.
    fn new_storage(&self) -> Storage {
        let launch = self.launch;
        let mut registers = Registers::new(self.kernel.row_counts);
        for &(row, input) in &self.kernel.launch_inputs {
            match input {
                Input::Constant(value) => registers.fill(row, value),
                Input::Parameter { offset, bytes } => {
                    let mut value = [0; 8];
                    value[..bytes].copy_from_slice(&self.parameters[offset..offset + bytes]);
                    registers.fill(row, u64::from_le_bytes(value));
                }
                Input::BlockSide(side) => registers.fill(row, launch.block[side].into()),
                Input::GridSide(side) => registers.fill(row, launch.grid[side].into()),
                Input::DynamicSharedBytes => {
                    registers.fill(row, launch.dynamic_shared_bytes as u64)
                }
                Input::Lane => (0..LANES).for_each(|lane| registers.set(row, lane, lane as u64)),
                Input::LaneMask { below, own, above } => {
                    for lane in 0..LANES {
                        let bit: Mask = 1 << lane;
                        let parts = [(below, bit - 1), (own, bit), (above, !(bit | (bit - 1)))];
                        let chosen = parts.into_iter().filter(|&(is_chosen, _)| is_chosen);
                        registers.set(row, lane, chosen.map(|(_, part)| u64::from(part)).sum());
                    }
                }
                Input::Block(_) | Input::Thread(_) | Input::Warp => {}
            }
        }
        Storage { registers, local: vec![0; LANES * self.local_stride()] }
    }
}
