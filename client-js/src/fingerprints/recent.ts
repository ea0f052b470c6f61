/** A map that forgets its oldest entries. */
export class Recent<Value> extends Map<string, Value> {
  constructor(private readonly most: number) {
    super();
  }

  override set(key: string, value: Value): this {
    this.delete(key);
    super.set(key, value);
    if (this.size > this.most) {
      const [oldest = key] = this.keys();
      this.delete(oldest);
    }
    return this;
  }
}
