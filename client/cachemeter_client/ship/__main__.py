from cachemeter_client.ship.command import main

raise SystemExit(main())
