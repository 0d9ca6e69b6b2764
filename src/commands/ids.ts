export const CommandIDs = {
  apply: 'gpu-select:apply',
  checkAgain: 'gpu-select:check-again',
  checkKernel: 'gpu-select:check-kernel',
  choose: 'gpu-select:choose',
  compare: 'gpu-select:compare',
  dismissReleased: 'gpu-select:dismiss-released',
  editNeeds: 'gpu-select:edit-needs',
  endLeftover: 'gpu-select:end-leftover',
  openKernel: 'gpu-select:open-kernel',
  reserve: 'gpu-select:reserve',
  restartKernel: 'gpu-select:restart-kernel',
  showSidebar: 'gpu-select:show-sidebar',
  shutDownKernel: 'gpu-select:shut-down-kernel',
  startKernel: 'gpu-select:start-kernel',
  use: 'gpu-select:use',
  useSeveral: 'gpu-select:use-several',
  wait: 'gpu-select:wait'
} as const;
