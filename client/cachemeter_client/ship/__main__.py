from cachemeter_client.ship.command import main

if __name__ == "__main__":
    raise SystemExit(main())
