//! Gives a command the flags of the options that it takes.

use std::ffi::{OsStr, OsString};
use std::marker::PhantomData;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser, ValueParser};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::pipes::PipeCopies;
use crate::options::{Commands, Flag, OptionValue, Options, Syntax};

pub(super) const PATTERNS_HELP: &str =
    "A PATTERN is a check's exact name, or a group such as `hot_path` or `determinism.*`.";

/// Says which flags a command has.
pub(super) trait FlagGroup {
    const COMMANDS: Commands;
}

/// The options that a command of the group `G` was given.
pub(super) struct Flags<G> {
    pub(super) options: Options,
    /// The options name these in place of the pipes that were given.
    _copies: PipeCopies,
    group: PhantomData<G>,
}

impl<G: FlagGroup> clap::Args for Flags<G> {
    fn augment_args(mut command: Command) -> Command {
        for (flag, value) in Options::default().each_mut() {
            if flag.commands <= G::COMMANDS {
                command = command.arg(argument(flag, value.is_repeatable()));
            }
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<G: FlagGroup> clap::FromArgMatches for Flags<G> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut options = Options::default();
        for (flag, value) in options.each_mut() {
            if flag.commands <= G::COMMANDS {
                for word in words_given(matches, flag) {
                    read(flag, value, &word).expect("the flag's parser has tried the word");
                }
            }
        }
        let copies = PipeCopies::of(options.inputs.iter_mut().chain(&mut options.against));
        let copies = copies.map_err(|error| clap::Error::raw(ErrorKind::Io, error))?;
        Ok(Self { options, _copies: copies, group: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn argument(flag: Flag, is_repeatable: bool) -> Arg {
    let argument = Arg::new(flag.name).long(flag.name).short(flag.short).help(flag.help);
    let argument = argument.visible_aliases(flag.alias);
    let Some(value_name) = flag.value_name else { return argument.action(ArgAction::SetTrue) };
    argument
        .value_name(value_name)
        .action(if is_repeatable { ArgAction::Append } else { ArgAction::Set })
        .value_delimiter((flag.syntax == Syntax::List).then_some(','))
        .value_parser(parser(flag))
        // The option can then say what is wrong with a negative number.
        .allow_negative_numbers(true)
}

/// Tries each word on empty options, so that a bad one is reported as any other mistake of usage.
fn parser(flag: Flag) -> ValueParser {
    if !flag.choices.is_empty() {
        return PossibleValuesParser::new(flag.choices).into();
    }
    let try_word = move |word: OsString| {
        let mut options = Options::default();
        for (candidate, value) in options.each_mut() {
            if candidate.name == flag.name {
                read(flag, value, &word)?;
            }
        }
        Ok::<_, String>(word)
    };
    OsStringValueParser::new().try_map(try_word).into()
}

/// A switch that is set counts as one empty word.
fn words_given(matches: &ArgMatches, flag: Flag) -> Vec<OsString> {
    if flag.value_name.is_none() {
        return if matches.get_flag(flag.name) { vec![OsString::new()] } else { Vec::new() };
    }
    matches.get_raw(flag.name).unwrap_or_default().map(OsStr::to_owned).collect()
}

fn read(flag: Flag, value: &mut dyn OptionValue, word: &OsStr) -> Result<(), String> {
    if flag.syntax != Syntax::ListWithReason {
        return value.read(word);
    }
    let text = word.to_string_lossy();
    let (names, reason) = text.split_once('=').unwrap_or((&text, ""));
    for name in names.split(',') {
        value.read(format!("{name}={reason}").as_ref())?;
    }
    Ok(())
}

/// Gives a flag the help that is true of it in one command.
pub(super) fn help(text: &'static str) -> impl FnOnce(Arg) -> Arg {
    move |argument| argument.help(text)
}

/// Rewords the flags for the seed and the device, for a command that takes only one of each.
pub(super) fn with_one_seed_and_device(command: Command) -> Command {
    command
        .mut_arg("seed", |seed| seed.value_name("SEED").help("The first seed [default: 0]"))
        .mut_arg("device", help("The device to run on [default: cpu]"))
}
