export const CommandIDs = {
  apply: 'gpu-select:apply',
  checkAgain: 'gpu-select:check-again',
  choose: 'gpu-select:choose',
  openKernel: 'gpu-select:open-kernel',
  restartKernel: 'gpu-select:restart-kernel',
  showSidebar: 'gpu-select:show-sidebar',
  shutDownKernel: 'gpu-select:shut-down-kernel',
  startKernel: 'gpu-select:start-kernel',
  use: 'gpu-select:use',
  useSeveral: 'gpu-select:use-several'
} as const;
