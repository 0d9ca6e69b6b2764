/** Commands on the active notebook or console. */
import type { ISessionContext } from '@jupyterlab/apputils';
import type { ReadonlyPartialJSONObject } from '@lumino/coreutils';

import type { ICore } from '../core';
import { sameChoice } from '../model/choices';
import type { Choice } from '../model/client';
import { askForOne, reporting } from './dialogs';
import { CommandIDs } from './ids';
import { isAllowed, labelOf, optionsOf } from './options';

function choiceIn({ mode, devices }: ReadonlyPartialJSONObject): Choice {
  return (mode === 'devices' ? { mode, devices } : { mode }) as Choice;
}

export function addChoiceCommands(
  core: ICore,
  selectKernel: (context: ISessionContext) => Promise<void>
): void {
  const { choices, commands, monitor, picker, sessions, trans, words } = core;
  const target = () => sessions.active && sessions.target(sessions.active, monitor.snapshot);
  const onActive = (action: (context: ISessionContext) => Promise<void>) => {
    const context = sessions.active;
    return context && reporting(trans.__('Could not change the GPU'), () => action(context));
  };
  const paletteLabels: Partial<Record<Choice['mode'], string>> = {
    default: trans.__("Use the Server's Default GPUs"),
    all: trans.__('Use All GPUs'),
    cpu: trans.__('Use CPU Only')
  };

  commands.addCommand(CommandIDs.use, {
    label: args => {
      const choice = choiceIn(args);
      return monitor.snapshot && !args.isPalette && args.mode
        ? labelOf(choice, monitor.snapshot, core)
        : (paletteLabels[choice.mode] ?? trans.__('Use a GPU'));
    },
    isEnabled: args => sessions.active !== null && isAllowed(choiceIn(args), monitor.snapshot),
    isToggled: args => {
      const path = target()?.path;
      return !args.isPalette && path !== undefined && sameChoice(choices.get(path), choiceIn(args));
    },
    execute: args =>
      onActive(async context => {
        // Only a snapshot says whose kernel this is, and so where the pick belongs.
        if (!monitor.isLive) {
          await monitor.refresh();
        }
        await picker.pick(context, choiceIn(args));
      })
  });

  commands.addCommand(CommandIDs.choose, {
    label: trans.__('Choose a GPU…'),
    isEnabled: () => sessions.active !== null,
    execute: () =>
      onActive(async context => {
        const snapshot = await monitor.refresh();
        const { path } = sessions.target(context, snapshot);
        await choices.load(path);
        const options = optionsOf(snapshot).filter(option => isAllowed(option, snapshot));
        const current = options.findIndex(option => sameChoice(choices.get(path), option));
        const choice = await askForOne(
          words.marked(trans.__('Choose a GPU for %1', context.name), snapshot),
          options,
          option => labelOf(option, snapshot, core),
          Math.max(0, current)
        );
        if (choice) {
          await picker.pick(context, choice);
        }
      })
  });

  commands.addCommand(CommandIDs.apply, {
    label: trans.__('Restart to Apply the GPU Choice'),
    isEnabled: () => target()?.kernel?.restart_needed ?? false,
    execute: args =>
      onActive(context => (args.confirmed ? picker.restart(context) : picker.apply(context)))
  });

  commands.addCommand(CommandIDs.startKernel, {
    label: trans.__('Start a Kernel on the Chosen GPU'),
    isEnabled: () => sessions.active?.hasNoKernel ?? false,
    execute: () =>
      onActive(async context => {
        const choice = choices.get(sessions.target(context, null).path);
        const specs = context.specsManager.specs;
        const name = context.prevKernelName || context.kernelPreference.name || specs?.default;
        if (name && specs?.kernelspecs[name]) {
          // The session shows a refusal in a dialog of its own.
          await context.changeKernel({ name }).catch(() => null);
        } else {
          await selectKernel(context);
        }
        // A console's choice belongs to its session, which exists only now.
        if (context.type === 'console' && context.session && choice) {
          await picker.pick(context, choice);
        }
      })
  });
}
