// The values that controls ask for while an earlier one is being checked. Each control's latest is kept.

export class Mover {
  private readonly wanted = new Map<string, string>();
  private isStep = false;
  private isMoving = false;

  /** `move` gets settings, and whether they are a step that can be undone. */
  constructor(private readonly move: (settings: string[], isStep: boolean) => Promise<void>) {}

  want(path: string, value: string, isStep: boolean): void {
    this.wanted.delete(path);
    this.wanted.set(path, value);
    this.isStep ||= isStep;
    if (!this.isMoving) this.next();
  }

  clear(): void {
    this.wanted.clear();
    this.isStep = false;
  }

  private next(): void {
    const settings = [...this.wanted].map(([path, value]) => `${path}=${value}`);
    const isStep = this.isStep;
    this.clear();
    this.isMoving = settings.length > 0;
    if (this.isMoving) void this.move(settings, isStep).then(() => this.next());
  }
}
