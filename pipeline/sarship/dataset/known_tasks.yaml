# The tasks that `sarship run` can write into params.yaml. Numbers are AIS ship types.
sentinel1:
  sensor: sentinel1
  radiometry: calibrated
  classes:
    tanker: ["*Tanker*", "8?"]
    passenger: ["*Passenger*", Ferry, "Cruise*", "6?"]
    cargo: ["*Cargo*", "*Carrier", "Bulk*", "Container*", Reefer, "7?"]
    fishing: ["Fishing*", Trawler, "12", "30", "38"]
    tug: ["Tug*", "Towing*", "31", "32", "52"]
    other: ["Other*", "*Dredg*", "Search*", "Pilot*", "Law Enforce*", Port Tender, "Wing in*",
      "High speed*", "Diving*", "Pleasure*", "Sailing*", "Military*", "Anti-pollution*",
      "Medical*", "Spare*", "Noncombatant*", "Reserved*", "2?", "3?", "4?", "5?", "9?"]
  ignore: [Unknown, Unspecified, Undefined, "Not available*", "0"]

opensarship-3:
  sensor: sentinel1
  radiometry: calibrated
  sources: [opensarship]
  products: [GRD]
  label_from: [detailed_label]
  classes:
    bulk_carrier: [Bulk Carrier]
    container_ship: [Container Ship]
    tanker: [Tanker]
  ignore: ["*"]

opensarship-6:
  sensor: sentinel1
  radiometry: calibrated
  sources: [opensarship]
  products: [GRD]
  label_from: [detailed_label]
  classes:
    bulk_carrier: [Bulk Carrier]
    cargo: [Cargo]
    container_ship: [Container Ship]
    fishing: [Fishing]
    general_cargo: [General Cargo]
    tanker: [Tanker]
  ignore: ["*"]

fusar-7:
  sensor: gaofen3
  radiometry: stretched
  sources: [fusar]
  pixel_m: 2.5
  label_from: [detailed_label]
  classes:
    bulk_carrier: [Cargo/BulkCarrier]
    container_ship: [Cargo/ContainerShip]
    fishing: [Fishing/Fishing]
    general_cargo: [Cargo/GeneralCargo]
    other_cargo: [Cargo/AggregatesCarrier, "Cargo/Cargo-Hazard?", Cargo/FishCarrier,
      Cargo/HeavyLoadCarrier, Cargo/MotorHopper, Cargo/OffshoreSupplyShip, Cargo/OreCarrier,
      Cargo/PatrolVessel, Cargo/Ro-RoCargo, Cargo/SelfDischargingBulkCarrier, Cargo/SpecialVessel,
      Cargo/TrailingSuctionHopperDredger, Cargo/TrainingShip, Cargo/VehiclesCarrier]
    other: [Other/Othertypeofship]
    tanker: [Tanker/Tanker]
  ignore: ["*"]
